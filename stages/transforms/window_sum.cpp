#include "sluice/stages/transforms/window_sum.hpp"

#include <fmt/format.h>

#include "sluice/kernels/window_sum/sum_order.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/common/sample_input.hpp"

namespace sluice {
namespace {

class WindowSumStage final : public SummingTransform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("size", size_, "The window's length on each axis named, `time` too, as in `{eta: 5, phi: 5}`.")
        .required();
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    sum_ = {.type = input.type, .rank = static_cast<u32>(input.axes.size())};
    for (u32 index = 1; index < sum_.rank; ++index)
      sum_.axes[index] = {input.axes[index].length, 1, input.axes[index].wraps};
    for (const Keyed<Quantity>& entry : size_) {
      try {
        set_window(input, entry);
      } catch (const InputError& error) {
        check.refuse("size", InputError(entry.origin, error.what()));
      }
    }
    if (!is_float(sum_.type) && sum_.terms() > WindowSum::kMostTerms)
      check.refuse("size", fmt::format("a window of integers may hold at most {} samples", WindowSum::kMostTerms));

    StreamInfo output = input;
    output.type = sum_.sum_type();
    for (u32 index = 0; index < sum_.rank; ++index) {
      output.noise.then([axis = noise_axis(input, index), window = sum_.axes[index].window](NoiseModel& model) {
        model.sum(axis, window);
      });
    }
    for (u32 index = 1; index < sum_.rank; ++index) {
      output.axes[index].length = sum_.axes[index].summed_length();
      if (!sum_.axes[index].wraps) output.axes[index].first_index += sum_.axes[index].window / 2;
    }
    const u64 frames = sum_.axes[0].window;
    if (input.frames() != kUnbounded) {
      if (frames > 1 && frames > input.frames()) {
        check.refuse("size", fmt::format("a window of {} is larger than axis 'time', which has {} frames", frames,
                                         input.frames()));
      } else {
        output.axes[0].length -= frames - 1;
      }
    }
    return {output, {.history = frames / 2, .lookahead = (frames - 1) / 2}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    return {.scratch_bytes = sum_.over(most_frames).scratch_bytes()};
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return !sum_.may_overflow(); }

  [[nodiscard]] const WindowSum& sum() const override { return sum_; }

  void transform(const Work& work, std::byte* output, u32* fault) const override {
    window_sum(work.queue, sum_.over(work.window.frames, work.window.first),
               {reader_of(work, sum_.type), output, work.scratch, fault});
  }

  [[nodiscard]] std::string fault_message() const override {
    return fmt::format("a window's sum overflows {}; sums are exact to 64 bits and never wrap",
                       name_of(sum_.sum_type()));
  }

 private:
  void set_window(const StreamInfo& input, const Keyed<Quantity>& entry) {
    const size_t index = input.find_axis(entry.key);
    const Axis& axis = input.axes[index];
    const u64 window = axis.whole_samples_in(entry.value);
    if (index > 0 && window > axis.length) {
      throw InputError(
          fmt::format("a window of {} is larger than axis '{}', which has {}", window, axis.name, axis.length));
    }
    sum_.axes[index].window = window;
  }

  KeyedList<Quantity> size_;
  WindowSum sum_;
};

const Registration<WindowSumStage> kRegistration(
    "window_sum", "Sums a sliding window: a jet window, a boxcar filter or a moving sum.");

}  // namespace
}  // namespace sluice
