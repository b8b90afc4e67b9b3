#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/fir/fft_fir.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/fft_kernels.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/formats/number_file.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {
namespace {

enum class FirMethod : std::uint8_t { direct, fft };
[[maybe_unused]] constexpr auto enum_names(FirMethod /*tag*/) {
  return std::array<std::string_view, 2>{"direct", "fft"};
}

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
    parameters.add("method", method_,
                   "`fft` is faster from about 100 taps on, but gives floats that differ between devices, in batches.");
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
    origin_ = check.origin("type");
    type_ = input.type;
    const std::optional<u64> bits = is_float(type_) || by_fft() ? std::nullopt : exact_bits(range_of(input));
    output.type = plan_types(bits, bits ? signed_type_for(*bits) : real_type_for(type_), check);
    result_type_ = output.type;
    description.bits = bits.value_or(description.bits);
    may_clamp_ = bits && (!is_signed(result_type_) || *bits > 8 * size_of(result_type_));
    sums_ = is_float(result_type_) ? ValueType::float64
                                   : integers_of(std::max(*bits, (8 * size_of(type_)) + (is_signed(type_) ? 0 : 1)));
    output.noise.then([axis = noise_axis(input, axis_.index()), taps = std::vector<double>(taps_)](NoiseModel& model) {
      model.filter(axis, taps);
    });
    if (output.scale) output.scale->factor /= gain_;
    if (!output.scale) check.refuse_if_typed("gain", "it has no effect, since the input has no 'scale'");

    u64 delay = 0;
    check.attempt("delay", [&] { delay = planned_delay(); });
    check.attempt(key, [&] { description.reach = axis_.trim(output, taps_.size() - 1 - delay, delay); });
    if (by_fft()) {
      // The length of a stream must not count, since a live run does not know it.
      fft_size_ = FftFirSize::of(taps_.size(), axis_.is_time() ? kUnbounded : output.axes[axis_.index()].length);
      if (axis_.is_time()) description.reach.batch = fft_size_.batch();
    }
    return description;
  }

  [[nodiscard]] bool uses_crew() const override { return by_fft(); }
  [[nodiscard]] Preference preference() const override { return by_fft() ? Preference::per_device : Preference::none; }
  [[nodiscard]] Traits traits() const override { return {.uses_fft = by_fft()}; }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return !by_fft(); }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    if (by_fft()) {
      fft_ = plan_kernels<FftFir>("fir", origin_, form != Form::cpu, taps_, fft_size_, type_, result_type_);
      return {.scratch_bytes_per_thread = fft_->scratch_bytes(), .constants = fft_->constants()};
    }
    table_.clear();
    visit_value_type(sums_, [&]<class Value>(Value) {
      std::ignore = ConstantTable(std::vector<Value>(taps_.begin(), taps_.end()), table_);
    });
    return {.tallies = 1, .constants = table_};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    const FirShape shape{axis_.outer(window.frames), axis_.length(window.frames), axis_.inner(), taps_.size()};
    if (by_fft())
      return fft_->run(work.queue, {{type_, window.samples},
                                    shape,
                                    axis_.is_time() ? window.begin % fft_size_.batch() : 0,
                                    output,
                                    work.constants,
                                    work.scratch});
    run_fir(work.queue, {reader_of(work, type_),
                         sums_,
                         work.constants,
                         shape,
                         {result_type_, output, may_clamp_ ? work.tallies : nullptr}});
  }

 private:
  static constexpr u64 kMostTaps = 65536;
  static constexpr double kLargestWholeTap = 0x1p31;

  struct Range {
    i128 lowest;
    i128 highest;
  };

  static Range range_of(const StreamInfo& integers) {
    const i128 highest = (i128{1} << (integers.integer_bits() - (is_signed(integers.type) ? 1 : 0))) - 1;
    return {is_signed(integers.type) ? -highest - 1 : 0, highest};
  }

  [[nodiscard]] bool by_fft() const { return method_ == FirMethod::fft; }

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
  [[nodiscard]] std::optional<u64> exact_bits(const Range& samples) const {
    const auto [lowest, highest] = samples;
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
  FirMethod method_ = FirMethod::direct;

  Origin origin_;
  SampleType type_{};
  SampleType result_type_{};
  bool may_clamp_ = false;
  ValueType sums_{};
  std::vector<std::byte> table_;
  FftFirSize fft_size_;
  std::unique_ptr<FftFir> fft_;
};

const Registration<Fir> kFir("fir", "Applies a filter with given taps. Whole taps on integers give exact integers.");

}  // namespace
}  // namespace sluice
