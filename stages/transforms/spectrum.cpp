#include "sluice/kernels/spectrum/spectrum.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/fft_kernels.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

constexpr auto enum_names(Taper /*tag*/) {
  return std::array<std::string_view, 5>{"rectangular", "hann", "hamming", "blackman", "blackman_harris"};
}

namespace {

constexpr u64 kMostFramesRead = u64{1} << 28U;
constexpr u64 kMostListed = u64{1} << 26U;
constexpr double kHeaderRounding = 1e-4;  // relative; headers give sample times to a few digits

enum class Output : std::uint8_t { power, complex };
constexpr auto enum_names(Output /*tag*/) {
  return std::array<std::string_view, 2>{"power", "complex"};
}

// Whether the last axis holds the channels of a band, which the bins then divide.
bool has_coarse_channels(const StreamInfo& stream) {
  const Axis& last = stream.axes.back();
  return holds_voltages(stream) && (last.name == "channel" || last.name == "freq") &&
         (last.length == 1 || last.coordinate_in("MHz"));
}

bool is_inverted(const StreamInfo& stream) {
  return stream.complex && metadata_of(stream, "inverted") == "true";
}

// A SETI@home work unit's band is `ifft_len` channels, of which the lowest is centred on frequency 0. Gives the bins by
// which the band's middle lies higher.
u64 bins_off_centre(const StreamInfo& stream, u64 length) {
  const std::optional<Quantity> channels = parse_quantity(metadata_of(stream, "ifft_len"));
  if (!is_inverted(stream) || has_coarse_channels(stream) || !channels || channels->number < 1) return 0;
  const u64 half = length / 2;
  return half - static_cast<u64>(static_cast<long double>(half) / channels->number);
}

// A taper at enough points to tell how it ties the spectra of white noise together.
class TaperSamples {
 public:
  explicit TaperSamples(const SpectrumShape& shape)
      : shape_(shape), weights_(std::min<u64>(shape.frames_read(), 4096)) {
    for (size_t point = 0; point < weights_.size(); ++point) weights_[point] = taper_at(shape, turn_at(point));
  }

  [[nodiscard]] std::vector<double> correlation_in_time() const {
    std::vector<double> sums;
    for (u64 frames = 0; frames < shape_.frames_read(); frames += shape_.stride) {
      const auto shift = static_cast<i64>(frames * weights_.size() / shape_.frames_read());
      sums.push_back(std::inner_product(weights_.begin() + shift, weights_.end(), weights_.begin(), 0.0));
    }
    return as_correlation(sums);
  }

  [[nodiscard]] std::vector<double> correlation_in_frequency() const {
    constexpr u64 kWidestTaper = 8;  // bins
    std::vector<double> sums(std::min(kWidestTaper, shape_.length / 2));
    for (size_t bins = 0; bins < sums.size(); ++bins) {
      const double whole_angle = 2 * std::numbers::pi * static_cast<double>(bins * shape_.taps);
      for (size_t point = 0; point < weights_.size(); ++point)
        sums[bins] += weights_[point] * weights_[point] * std::cos(whole_angle * (turn_at(point) - 0.5));
    }
    return as_correlation(sums);
  }

 private:
  [[nodiscard]] double turn_at(size_t point) const {
    return static_cast<double>(point) / static_cast<double>(weights_.size());
  }

  static std::vector<double> as_correlation(std::vector<double> sums) {
    constexpr double kNegligible = 1e-3;
    const double whole = sums.front();
    for (double& sum : sums) sum /= whole;
    while (std::abs(sums.back()) < kNegligible) sums.pop_back();
    return sums;
  }

  SpectrumShape shape_;
  std::vector<double> weights_;
};

class Spectrum final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("length", length_, "The samples in one FFT: an even number, or a time.");
    parameters.add("window", taper_, "By default `rectangular`, or `hamming` with several taps.");
    parameters.add("overlap", overlap_, "The share of `length` by which one spectrum overlaps the next.")
        .between(0, 0.999);
    parameters.add("taps", shape_.taps, "More than 1 makes a polyphase filter bank, whose bins leak far less.")
        .between(1, 64);
    parameters.add("output", output_, "Each bin's squared magnitude, or its complex value.");
    parameters.add("voltages_only", voltages_only_,
                   "Skips the stage unless the input is voltages, or a single series.");
  }

  [[nodiscard]] bool takes_complex() const override { return true; }
  [[nodiscard]] bool uses_crew() const override { return true; }
  bool take_steps(SampleType stored, Form /*form*/) override {
    return !shape_.complex && LaneReader::takes_steps(stored, shape_.type);
  }
  [[nodiscard]] Preference preference() const override { return Preference::per_device; }

  [[nodiscard]] Traits traits() const override { return {.uses_fft = true}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (voltages_only_ && !holds_voltages(input) && input.axes.size() > 1)
      return {input, {}, "its input is not voltages"};
    origin_ = check.origin("type");
    shape_.type = input.type;
    shape_.complex = input.complex;
    shape_.series = input.cells();
    shape_.length = 2;
    check.attempt("length", [&] { shape_.length = fitting_length(input, check); });
    const auto shared = static_cast<u64>(std::llround(overlap_ * static_cast<double>(shape_.length)));
    shape_.stride = std::max<u64>(shape_.length - shared, 1);
    shape_.taper = taper_.value_or(shape_.taps > 1 ? Taper::hamming : Taper::rectangular);
    shape_.as_power = output_ == Output::power;
    shape_.rotation = bins_off_centre(input, shape_.length);

    StreamInfo output = input;
    output.type = real_type_for(input.type);
    output.complex = !shape_.as_power;
    stride_through_time(output, shape_.stride);
    if (input.frames() != kUnbounded)
      output.axes[0].length =
          input.frames() < shape_.frames_read() ? 0 : ((input.frames() - shape_.frames_read()) / shape_.stride) + 1;
    check.attempt("type", [&] { add_frequency_axis(input, output); });
    output.noise.then([shape = shape_, axis = output.axes.back().name](NoiseModel& model) {
      const TaperSamples taper(shape);
      model.take_spectra(shape.length, taper.correlation_in_time(), axis, taper.correlation_in_frequency(),
                         shape.complex ? 0 : 1 / static_cast<double>(shape.bins()));
    });
    if (shape_.as_power) become_power(output, 1);
    return {output, {.lookahead = shape_.frames_read() - 1, .stride = shape_.stride}};
  }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    const bool on_gpu = form != Form::cpu;
    spectrometer_ = plan_kernels<Spectrometer>("spectrum", origin_, on_gpu, shape_);
    Needs needs{.constants = spectrometer_->weights()};
    (on_gpu ? needs.scratch_bytes : needs.scratch_bytes_per_thread) = spectrometer_->scratch_bytes();
    return needs;
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    spectrometer_->run(work.queue,
                       {reader_of(work, shape_.type), work.constants, work.scratch, output, window.end - window.begin});
  }

 private:
  [[nodiscard]] u64 fitting_length(const StreamInfo& input, Checker& check) const {
    u64 length = input.axes[0].whole_samples_in(length_);
    if (length % 2 != 0 && length_.unit.empty()) throw InputError(fmt::format("it must be even, and is {}", length));
    length += length % 2;
    if (const u64 longest = input.frames() / shape_.taps; length > longest && longest >= 2) {
      check.warn("length", fmt::format("the input has only {} frames, so the FFT is cut from {} to {} samples",
                                       input.frames(), length, std::bit_floor(longest)));
      length = std::bit_floor(longest);
    } else if (length > longest) {
      check.warn("length", fmt::format("the input has only {} frames, which give no spectrum", input.frames()));
    }
    if (saturating_mul(length, shape_.taps) > kMostFramesRead)
      throw InputError(fmt::format("length times taps may be at most {}", kMostFramesRead));
    return length;
  }

  void add_frequency_axis(const StreamInfo& input, StreamInfo& output) const {
    Axis axis{.name = "freq", .length = shape_.bins(), .coordinate = baseband(input)};
    if (has_coarse_channels(input)) {
      const Axis& coarse = input.axes.back();
      if (const auto centres = coarse.coordinate_in("MHz")) axis.coordinate = sky(input, coarse, *centres);
      axis.length *= coarse.length;
      output.axes.pop_back();
    }
    if (output.has_axis(axis.name)) axis.name = "modulation";
    if (output.has_axis(axis.name) || output.axes.size() > kMaxFrameAxes)
      throw InputError(fmt::format("there is no room for another frequency axis in {}", input.describe()));
    output.axes.push_back(std::move(axis));
  }

  // In MHz, or in cycles a frame where time has no unit.
  [[nodiscard]] Coordinate baseband(const StreamInfo& input) const {
    const std::optional<double> seconds = input.frame_seconds();
    const double rate = seconds ? 1e-6 / *seconds : 1;
    const std::optional<Quantity> tuning = parse_quantity(metadata_of(input, "centre_mhz"));
    const double zero = seconds && tuning && holds_voltages(input) ? static_cast<double>(tuning->number) : 0;
    const double band = is_inverted(input) ? -rate : rate;
    const double step = band / static_cast<double>(shape_.length);
    return {zero - (shape_.complex ? band / 2 : 0) - (step * static_cast<double>(shape_.rotation)), step,
            seconds ? "MHz" : ""};
  }

  // Each channel's bins run the way that the channels do, across the band that its sample rate gives it.
  [[nodiscard]] Coordinate sky(const StreamInfo& input, const Axis& coarse, const Coordinate& centres) const {
    const auto centre = [&](u64 channel) { return centres.at(coarse.first_index + channel); };
    const bool listed = !centres.table.empty() && coarse.length > 1;
    const double spacing = listed ? centre(1) - centre(0) : centres.step;
    const std::optional<double> seconds = input.frame_seconds();
    double band = seconds ? std::copysign((shape_.complex ? 1e-6 : 0.5e-6) / *seconds, spacing) : spacing;
    const bool adjoin = !listed && std::abs((band / spacing) - 1) < kHeaderRounding;
    if (adjoin) band = spacing;
    Coordinate fine{centre(0) - (band / 2), band / static_cast<double>(shape_.bins()), "MHz"};
    if (adjoin || coarse.length == 1) return fine;
    if (coarse.length * shape_.bins() > kMostListed)
      throw InputError("the channels do not adjoin, and their bins are too many to list; shorten the FFT");
    for (u64 channel = 0; channel < coarse.length; ++channel) {
      for (u64 bin = 0; bin < shape_.bins(); ++bin)
        fine.table.push_back(centre(channel) - (band / 2) + (fine.step * static_cast<double>(bin)));
    }
    return fine;
  }

  Quantity length_{1024};
  std::optional<Taper> taper_;
  double overlap_ = 0;
  Output output_ = Output::power;
  bool voltages_only_ = false;

  Origin origin_;
  SpectrumShape shape_;
  std::unique_ptr<Spectrometer> spectrometer_;
};

const Registration<Spectrum> kRegistration(
    "spectrum", "Takes FFTs along time, with a window or a polyphase filter, of every series.");

}  // namespace
}  // namespace sluice
