// What the stages in docs/filters.md share.
#pragma once

#include <fmt/format.h>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

// A transform whose integer results are exact, unless they are clamped to a type that the user chose.
class Filter : public Transform {
 public:
  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    if (tallies.empty() || tallies[0] == 0) return {};
    return {{"samples_clamped", static_cast<double>(tallies[0])}};
  }

 protected:
  void declare_dtype(Parameters& parameters) {
    parameters.add("dtype", dtype_,
                   "The output's type, to which integers are clamped. By default one that holds every result.");
  }

  [[nodiscard]] std::optional<SampleType> dtype() const { return dtype_; }

  // Returns the output's type. Exact results need `bits`, the sign included; without it they are reals.
  SampleType plan_types(std::optional<u64> bits, SampleType usual, Checker& check) {
    const SampleType type = dtype_.value_or(usual);
    if (!bits && !is_float(type)) {
      check.refuse("dtype", fmt::format("the results are not whole numbers, so {} cannot hold them; use float32 or "
                                        "float64",
                                        name_of(type)));
      return usual;
    }
    return type;
  }

  // The description of samples less something of their own size. As integers, both have so many bits.
  Description plan_difference(const StreamInfo& input, u64 input_bits, Checker& check, bool has_fractions = false) {
    const auto bits = is_float(input.type) ? std::nullopt : std::optional(input_bits + 2);
    Description description{.output = input, .bits = input_bits + 2};
    description.output.type =
        plan_types(bits, bits && !has_fractions ? signed_type_for(*bits) : real_type_for(input.type), check);
    description.output.noise.then([](NoiseModel& model) { model.shift(); });
    return description;
  }

  static SampleType signed_type_for(u64 bits) {
    if (bits <= 16) return SampleType::int16;
    return bits <= 32 ? SampleType::int32 : SampleType::int64;
  }

 private:
  std::optional<SampleType> dtype_;
};

// The axis that a waveform runs along. It makes any window an array [outer][length][inner].
class WaveformAxis {
 public:
  void declare(Parameters& parameters) {
    parameters.add("along", along_, "The axis to work along. By default `sample` if there is one, else `time`.");
  }

  // Returns false if there is no such axis.
  bool plan(const StreamInfo& input, Checker& check) {
    if (along_.empty()) along_ = input.has_axis("sample") ? "sample" : "time";
    if (check.faulty("along") || !check.attempt("along", [&] { index_ = input.find_axis(along_); })) return false;
    axis_ = input.axes[index_];
    outer_ = cells_before(input, index_);
    inner_ = cells_after(input, index_);
    return true;
  }

  [[nodiscard]] const Axis& axis() const { return axis_; }
  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] bool is_time() const { return index_ == 0; }

  [[nodiscard]] u64 outer(u64 frames) const { return is_time() ? 1 : frames * outer_; }
  [[nodiscard]] u64 length(u64 frames) const { return is_time() ? frames : axis_.length; }
  [[nodiscard]] u64 inner() const { return inner_; }

  // Throws an InputError unless the axis has that many samples.
  void require(u64 samples) const {
    if (samples <= 1 || samples <= axis_.length) return;
    throw InputError(fmt::format("this takes {} samples, and axis '{}' has {}", samples, axis_.name, axis_.length));
  }

  // Leaves only the positions with this many samples before and after them, under the indices that they had.
  Reach trim(StreamInfo& stream, u64 before, u64 after) const {
    require(before + 1 + after);
    Axis& axis = stream.axes[index_];
    if (axis.length != kUnbounded) axis.length -= before + after;
    if (is_time()) return {.history = before, .lookahead = after};
    axis.first_index += before;
    axis.wraps = axis.wraps && before + after == 0;
    return {};
  }

 private:
  std::string along_;

  Axis axis_;
  size_t index_ = 0;
  u64 outer_ = 1;
  u64 inner_ = 1;
};

}  // namespace sluice
