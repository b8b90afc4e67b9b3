// What the stages in docs/filters.md share.
#pragma once

#include <fmt/format.h>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/filter/arithmetic.hpp"
#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

// A transform whose integer results are exact, unless they are clamped to a type that the user chose.
class Filter : public Transform {
 public:
  [[nodiscard]] u64 phase_of(const Window& /*window*/) const override { return 0; }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    if (tallies.empty() || tallies[0] == 0) return {};
    return {{"samples_clamped", static_cast<double>(tallies[0])}};
  }

 protected:
  void declare_dtype(Parameters& parameters) {
    parameters.add("dtype", dtype_,
                   "The output's type, to which integers are clamped. By default one that holds every result.");
  }

  // Returns the output's type. Exact results need `bits`, the sign included; without it they are reals.
  SampleType plan_types(const StreamInfo& input, std::optional<u64> bits, SampleType usual, Checker& check) {
    input_type_ = input.type;
    output_type_ = dtype_.value_or(usual);
    if (!bits && !is_float(output_type_)) {
      check.refuse("dtype", fmt::format("the results are not whole numbers, so {} cannot hold them; use float32 or "
                                        "float64",
                                        name_of(output_type_)));
      output_type_ = usual;
    }
    arithmetic_ =
        is_float(output_type_) ? Arithmetic::real : arithmetic_for(std::max(*bits, (8 * size_of(input.type)) + 1));
    return output_type_;
  }

  // The description of samples less something of their own size.
  StreamInfo plan_difference(const StreamInfo& input, Checker& check, bool has_fractions = false) {
    const auto bits = is_float(input.type) ? std::nullopt : std::optional((8 * size_of(input.type)) + 2);
    StreamInfo output = input;
    output.type =
        plan_types(input, bits, bits && !has_fractions ? signed_type_for(*bits) : real_type_for(input.type), check);
    output.noise.then([](NoiseModel& model) { model.shift(); });
    return output;
  }

  static SampleType signed_type_for(u64 bits) {
    if (bits <= 16) return SampleType::int16;
    return bits <= 32 ? SampleType::int32 : SampleType::int64;
  }

  [[nodiscard]] Arithmetic arithmetic() const { return arithmetic_; }
  [[nodiscard]] AnySamples samples_of(const Work& work) const { return {input_type_, work.window.samples}; }

  // Its needs must have one tally.
  template <class Value>
  [[nodiscard]] Results<Value> results(const Work& work, std::byte* output) const {
    return {output_type_, output, work.tallies};
  }

 private:
  std::optional<SampleType> dtype_;

  SampleType input_type_{};
  SampleType output_type_{};
  Arithmetic arithmetic_ = Arithmetic::real;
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

// `count` Values for a stage's constants, from `make(zero, index)`.
template <class Make>
std::vector<std::byte> table_of(Arithmetic arithmetic, u64 count, const Make& make) {
  return visit_arithmetic(arithmetic, [&]<class Value>(Value zero) {
    std::vector<std::byte> table(count * sizeof(Value));
    for (u64 index = 0; index < count; ++index) reinterpret_cast<Value*>(table.data())[index] = make(zero, index);
    return table;
  });
}

}  // namespace sluice
