#include "sluice/kernels/filter/fir.hpp"

#include "sluice/kernels/base/real_type.hpp"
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

const Registration<Fir> kFir("fir", "Applies a filter with given taps. Whole taps on integers give exact integers.");

}  // namespace
}  // namespace sluice
