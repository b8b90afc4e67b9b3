// fir and trapezoid: filters of finite length.
#include "sluice/kernels/filter/fir.hpp"

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/widen/widen.hpp"
#include "sluice/kernels/window_sum/window_sum.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/formats/number_file.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {
namespace {

class Fir final : public Filter {
 public:
  void declare(Parameters& parameters) override {
    axis_.declare(parameters);
    parameters.add("taps", taps_, "The weights. The first meets the newest sample, as in `scipy.signal.lfilter`.");
    parameters.add("file", path_, "In place of `taps`: a .npy or text file of them.");
    parameters.add("delay", delay_,
                   "The filter's own delay, by which its output is placed earlier. For n symmetric taps, (n - 1) / 2, "
                   "rounded down.");
    parameters.add("gain", gain_,
                   "The filter's gain. It changes no sample, but divides the stream's `scale`, so that levels with a "
                   "unit keep their meaning.");
    declare_dtype(parameters);
  }

  void check_keys(Checker& check) const override {
    if (gain_ <= 0) check.refuse("gain", "it must be over 0");
    if (check.given("taps")) return check.refuse_if_typed("file", "give 'taps' or 'file', not both");
    if (!check.given("file")) check.refuse("taps", "fir requires 'taps', or a 'file' of them");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    const std::string key = path_.empty() ? "taps" : "file";
    if (!path_.empty()) check.reads("file", path_);
    check.attempt(key, [&] { take_taps(); });
    Description description{input, {}};
    if (taps_.empty() || !axis_.plan(input, check)) return description;

    StreamInfo& output = description.output;
    const std::optional<u64> bits = exact_bits(input.type);
    output.type = plan_types(input, bits, bits ? signed_type_for(*bits) : real_type_for(input.type), check);
    output.noise.then([axis = noise_axis(input, axis_.index()), taps = std::vector<double>(taps_)](NoiseModel& model) {
      model.filter(axis, taps);
    });
    if (output.scale) output.scale->factor /= gain_;
    if (!output.scale) check.refuse_if_typed("gain", "it has no effect, since the input has no 'scale'");

    u64 delay = 0;
    check.attempt("delay", [&] { delay = planned_delay(); });
    check.attempt(key, [&] { description.reach = axis_.trim(output, taps_.size() - 1 - delay, delay); });
    return description;
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    table_ = table_of(arithmetic(), taps_.size(),
                      [&]<class Value>(Value, u64 index) { return static_cast<Value>(taps_[index]); });
    return {.tallies = 1, .constants = table_};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const u64 frames = work.window.frames;
    const u64 columns = (axis_.length(frames) - (taps_.size() - 1)) * axis_.inner();
    visit_arithmetic(arithmetic(), [&]<class Value>(Value) {
      run_grid(work.queue, {axis_.outer(frames), columns, taps_.size()},
               Convolve<Value>{samples_of(work), reinterpret_cast<const Value*>(work.constants), taps_.size(),
                               axis_.inner(), columns, results<Value>(work, output)});
    });
  }

 private:
  static constexpr u64 kMostTaps = 65536;
  static constexpr double kLargestWholeTap = 0x1p31;

  void take_taps() {
    if (!path_.empty()) {
      const NumberFile file(path_, kMostTaps);
      if (file.shape.size() != 1) {
        throw InputError(fmt::format("{} has shape [{}]; taps are one row or one column", path_.string(),
                                     fmt::join(file.shape, ", ")));
      }
      taps_.assign(file.numbers.begin(), file.numbers.end());
    }
    if (taps_.size() > kMostTaps)
      throw InputError(fmt::format("there are {} taps, and the most is {}", taps_.size(), kMostTaps));
  }

  [[nodiscard]] u64 planned_delay() const {
    const u64 delay = delay_.number == 0 ? 0 : axis_.axis().whole_samples_in(delay_);
    if (delay >= taps_.size())
      throw InputError(fmt::format("a delay of {} samples needs more than {} taps", delay, taps_.size()));
    return delay;
  }

  // That hold any sum of products, and any part of one, the sign included. Nothing, unless all are whole numbers.
  [[nodiscard]] std::optional<u64> exact_bits(SampleType type) const {
    if (is_float(type)) return std::nullopt;
    const i128 highest = (i128{1} << ((8 * size_of(type)) - (is_signed(type) ? 1 : 0))) - 1;
    const i128 lowest = is_signed(type) ? -highest - 1 : 0;
    i128 greatest = 0;
    i128 least = 0;
    for (const double tap : taps_) {
      if (tap != std::floor(tap) || std::abs(tap) > kLargestWholeTap) return std::nullopt;
      greatest += static_cast<i64>(tap) * (tap > 0 ? highest : lowest);
      least += static_cast<i64>(tap) * (tap > 0 ? lowest : highest);
    }
    u64 bits = 1;
    for (i128 rest = std::max(greatest, ~least); rest > 0; rest /= 2) ++bits;
    return bits;
  }

  WaveformAxis axis_;
  OneOrMore<double> taps_;
  std::filesystem::path path_;
  Quantity delay_{0};
  double gain_ = 1;

  std::vector<std::byte> table_;
};

// Two window sums do nearly all its work, so its cost grows only with the logarithm of its length.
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

    frame_ = {.type = input.type, .rank = static_cast<u32>(input.axes.size())};
    for (u32 index = 1; index < frame_.rank; ++index) frame_.axes[index].length = input.axes[index].length;
    // Sums of these could pass 64 bits, or lose too much in float32.
    if (is_float(type_) || size_of(first_sum(1).sum_type()) > sizeof(u32)) frame_.type = SampleType::float64;
    return description;
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    const u64 frames = axis_.is_time() ? std::max(most_frames, rise_ + lag_) : most_frames;
    array_bytes_ = padded(saturating_mul(first_sum(frames).elements(), sizeof(double)));
    return {.scratch_bytes = (2 * array_bytes_) + std::max(first_sum(frames).scratch_bytes(),
                                                           decay_ ? second_sum(frames).scratch_bytes() : 0)};
  }

  [[nodiscard]] u64 phase_of(const Window& /*window*/) const override { return 0; }

  void transform(const Work& work, std::byte* output, u32* fault) const override {
    const u64 frames = work.window.frames;
    const WindowSum first = first_sum(frames);
    const WindowSum second = second_sum(frames);
    std::byte* sums = work.scratch;
    std::byte* spare = sums + array_bytes_;  // the samples as float64, and then the second sums
    std::byte* scratch = spare + array_bytes_;
    const bool widens = frame_.type != type_;
    if (widens) {
      run_grid(work.queue, {1, first.elements()},
               ToReal<double>{{type_, work.window.samples}, reinterpret_cast<double*>(spare)});
    }
    window_sum(work.queue, first, {widens ? spare : work.window.samples, sums, scratch, fault});
    if (decay_) window_sum(work.queue, second, {sums, spare, scratch, fault});
    const u64 columns = (axis_.length(frames) - (rise_ + lag_ - 1)) * axis_.inner();
    run_grid(work.queue, {axis_.outer(frames), columns},
             ShapeTrapezoid{{first.sum_type(), sums},
                            {second.sum_type(), decay_ ? spare : nullptr},
                            lag_,
                            axis_.inner(),
                            columns,
                            static_cast<double>(rise_),
                            loss_,
                            {real_type_for(type_), output, nullptr}});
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

  [[nodiscard]] WindowSum first_sum(u64 frames) const {
    WindowSum sum = frame_.over(frames);
    sum.axes[axis_.index()].window = rise_;
    return sum;
  }

  [[nodiscard]] WindowSum second_sum(u64 frames) const {
    WindowSum sum = first_sum(frames);
    sum.type = sum.sum_type();
    sum.axes[axis_.index()] = {sum.axes[axis_.index()].summed_length(), lag_};
    return sum;
  }

  WaveformAxis axis_;
  Quantity typed_rise_{1};
  Quantity typed_flat_{0};
  std::optional<Quantity> decay_;

  SampleType type_{};
  u64 rise_ = 1;
  u64 lag_ = 1;
  double loss_ = 0;
  WindowSum frame_;  // with no window yet
  u64 array_bytes_ = 0;
};

const Registration<Fir> kFir("fir", "Applies a filter with given taps. Whole taps on integers give exact integers.");
const Registration<Trapezoid> kTrapezoid(
    "trapezoid", "Shapes steps and decaying pulses into trapezoids whose height is the pulse's.");

}  // namespace
}  // namespace sluice
