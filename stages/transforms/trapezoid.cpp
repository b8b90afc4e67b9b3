#include "sluice/kernels/window_sum/trapezoid.hpp"

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {
namespace {

class Trapezoid final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    axis_.declare(parameters);
    parameters.add("rise", typed_rise_, "The length of each slope, over which noise is averaged.").required();
    parameters.add("flat", typed_flat_, "The length of the flat top. It should exceed a pulse's own rise time.");
    parameters.add(
        "decay", decay_,
        "The time in which a pulse falls to 1/e, for the pole-zero correction. By default pulses are steps.");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    bits_ = input.integer_bits();
    Description description{input, {}};
    description.output.type = real_type_for(input.type);
    if (!axis_.plan(input, check)) return description;
    const Axis& axis = axis_.axis();
    u64 flat = 0;
    check.attempt("rise", [&] { rise_ = bounded_length(typed_rise_); });
    if (typed_flat_.number != 0) check.attempt("flat", [&] { flat = bounded_length(typed_flat_); });
    lag_ = rise_ + flat;
    if (decay_) {
      check.attempt("decay", [&] {
        if (decay_->number <= 0) throw InputError("it must be over 0");
        loss_ = static_cast<double>(-std::expm1(-1 / axis.samples_in(*decay_)));
      });
    }
    check.attempt("rise", [&] { description.reach = axis_.trim(description.output, rise_ + lag_ - 1, 0); });
    description.output.noise.then([name = noise_axis(input, axis_.index()), rise = rise_, lag = lag_,
                                   loss = loss_](NoiseModel& model) { model.filter(name, taps_of(rise, lag, loss)); });
    return description;
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return true; }

  Needs prepare(Form form, u64 most_frames) override {
    filter_.emplace(TrapezoidShape{type_, bits_, axis_.inner(), rise_, lag_, loss_}, axis_.outer(most_frames),
                    axis_.length(most_frames), form != Form::cpu);
    return {.scratch_bytes = filter_->scratch_bytes()};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const u64 frames = work.window.frames;
    const u64 first = axis_.is_time() ? work.window.first : 0;
    filter_->run(work.queue,
                 {reader_of(work, type_), axis_.outer(frames), axis_.length(frames), first, output, work.scratch});
  }

 private:
  [[nodiscard]] u64 bounded_length(const Quantity& typed) const {
    constexpr u64 kLongest = u64{1} << 22U;
    const u64 samples = axis_.axis().whole_samples_in(typed);
    if (samples > kLongest) throw InputError(fmt::format("that is {} samples, and the most is {}", samples, kLongest));
    return samples;
  }

  static std::vector<double> taps_of(u64 rise, u64 lag, double loss) {
    std::vector<double> taps(rise + lag);
    double earlier = 0;  // the sum of the uncorrected taps so far
    for (u64 tap = 0; tap < taps.size(); ++tap) {
      const double plain = (tap < rise ? 1 : 0) - (tap >= lag ? 1 : 0);
      taps[tap] = (plain + (loss * earlier)) / static_cast<double>(rise);
      earlier += plain;
    }
    return taps;
  }

  WaveformAxis axis_;
  Quantity typed_rise_{1};
  Quantity typed_flat_{0};
  std::optional<Quantity> decay_;

  SampleType type_{};
  u64 bits_ = 0;
  u64 rise_ = 1;
  u64 lag_ = 1;
  double loss_ = 0;
  std::optional<TrapezoidFilter> filter_;
};

const Registration<Trapezoid> kTrapezoid(
    "trapezoid", "Shapes steps and decaying pulses into trapezoids whose height is the pulse's.");

}  // namespace
}  // namespace sluice
