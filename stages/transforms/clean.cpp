#include "sluice/kernels/noise/clean.hpp"

#include <fmt/format.h>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

// A channel's number, or a frequency.
double place_of(const Quantity& place, const Axis& axis) {
  const auto number = static_cast<double>(place.number);
  if (!place.unit.empty()) return number;
  const u64 last = axis.first_index + axis.length - 1;
  if (number < static_cast<double>(axis.first_index) || number > static_cast<double>(last) ||
      number != std::floor(number)) {
    throw InputError(fmt::format("there is no channel {}: axis '{}' has {} to {}. For a frequency, add its unit",
                                 number, axis.name, axis.first_index, last));
  }
  return number;
}

// The first channel that a range may touch, and the end of those, so that a long mask need not try every channel.
std::pair<u64, u64> channels_near(const Coordinate& coordinate, const Axis& axis, double low, double high) {
  if (!coordinate.table.empty() || coordinate.step == 0) return {0, axis.length};
  const auto channel_at = [&](double place) { return (place - coordinate.at(axis.first_index)) / coordinate.step; };
  const auto inside = [&](double channel) {
    return static_cast<u64>(std::clamp(channel, 0.0, static_cast<double>(axis.length)));
  };
  const auto [first, last] = std::minmax({channel_at(low), channel_at(high)});
  return {inside(first - 1), inside(last + 2)};
}

// Marks every channel that a range, or a single place, touches. Returns whether there was one.
bool mask_range(const OneOrMore<Quantity>& range, const Axis& axis, std::vector<std::uint8_t>& masked) {
  if (range.size() > 2 || range.front().unit != range.back().unit)
    throw InputError("a range is two channels, or two frequencies in the same unit, as in [1200 MHz, 1210 MHz]");
  const std::string& unit = range.front().unit;
  const std::optional<Coordinate> coordinate = unit.empty() ? Coordinate{} : axis.coordinate_in(unit);
  if (!coordinate)
    throw InputError(fmt::format(
        "axis '{}' has no coordinate that converts to '{}'; give it one in the source's 'axes'", axis.name, unit));
  const auto [low, high] = std::minmax({place_of(range.front(), axis), place_of(range.back(), axis)});
  bool found = false;
  const auto [first, end] = channels_near(*coordinate, axis, low, high);
  for (u64 channel = first; channel < end; ++channel) {
    const double centre = coordinate->at(axis.first_index + channel);
    const u64 neighbour = channel == 0 ? std::min<u64>(1, axis.length - 1) : channel - 1;
    const double half_width = std::abs(centre - coordinate->at(axis.first_index + neighbour)) / 2;
    if (centre + half_width < low || centre - half_width > high) continue;
    masked[channel] = 1;
    found = true;
  }
  return found;
}

class Clean final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("mask", mask_, "Channels to drop, by number or frequency: `[7, [90, 99], [1200 MHz, 1210 MHz]]`.");
    parameters.add("coarse_channel", coarse_channel_,
                   "Drops the middle of each so many channels, where an FFT leaves a spike. By default the file's "
                   "`nfpc`; 0 for none.");
    parameters
        .add("flag", flag_,
             "Drops a channel for a window if it is constant, or its mean or deviation is this many sigmas from its "
             "neighbours'. 0 for never.")
        .at_least(0);
    parameters.add("window", window_, "The frames that share one decision on flags.");
    parameters.add("clip", clip_, "Samples beyond plus or minus this are set to it.").at_least(0);
    parameters.add("zero_dm", zero_dm_,
                   "Whether each spectrum's mean is subtracted, and all that is not dispersed with it.");
  }

  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    cells_ = input.cells();
    StreamInfo output = input;
    output.type = SampleType::float32;
    if (input.axes.size() == 1) {
      check.refuse("type", "clean needs channels, and this stream has only time");
      return {output, {}};
    }
    plan_mask(input, check);
    if (flag_ == 0) check.refuse_if_typed("window", "it has no effect with `flag: 0`");
    check.attempt("window", [&] { tile_ = flag_ > 0 ? input.axes[0].whole_samples_in(window_) : 1; });
    if (flag_ > 0 && static_cast<double>(tile_) < FlagChannels::kLeastSamples)
      check.refuse("window",
                   fmt::format("flags need {} frames or more, and this is {}", FlagChannels::kLeastSamples, tile_));
    if (clip_) output.noise.then([limit = *clip_](NoiseModel& model) { model.clip(limit); });
    if (zero_dm_) {
      output.noise.then([axis = input.axes.back().name, channels = masked_.size()](NoiseModel& model) {
        model.subtract_mean(axis, static_cast<double>(channels));
      });
    }
    const bool idle = flag_ == 0 && !clip_ && !zero_dm_ && std::ranges::count(masked_, 1) == 0;
    return {output, {.batch = tile_, .to_edges = true}, idle ? "there is nothing to mask, flag or clip" : ""};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    const Tiling longest = tiles_of({.first = tile_ - 1, .frames = most_frames});
    Carver scratch;
    scratch.take<u32>(longest.results());
    if (flag_ > 0) measure_moments(nullptr, longest, {type_, nullptr}, {}, scratch);
    if (zero_dm_) measure_means(nullptr, spectra_of(most_frames), {SampleType::float32, nullptr}, scratch);
    return {.scratch_bytes = scratch.used(),
            .tallies = sizeof(CleanTallies) / sizeof(u64),
            .constants = std::as_bytes(std::span(masked_))};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const AnySamples samples{type_, work.window.samples};
    const SampleWriter cleaned(SampleType::float32, output);
    const Tiling tiling = tiles_of(work.window);
    Carver scratch(work.scratch);
    auto* flags = scratch.take<u32>(tiling.results());
    auto* tallies = reinterpret_cast<CleanTallies*>(work.tallies);

    const Moments moments = flag_ > 0 ? measure_moments(&work.queue, tiling, samples, {}, scratch) : Moments{};
    run_grid(work.queue,
             {tiling.tiles(), cells_, flag_ > 0 ? FlagChannels::kNeighbours * FlagChannels::kNeighbours : 1},
             FlagChannels{tiling, masked_.size(), reinterpret_cast<const std::uint8_t*>(work.constants), moments, flag_,
                          flags, tallies});
    const float limit = clip_ ? static_cast<float>(*clip_) : std::numeric_limits<float>::infinity();
    visit_real_type(type_, [&]<class Real>(Real) {
      run_stretches(work.queue, {StretchLayout::of_tiles(tiling), samples, cleaned},
                    DropAndClip<Real>{flags, limit, &tallies->clipped});
    });
    if (!zero_dm_) return;
    const Tiling spectra = spectra_of(tiling.length);
    const AnySamples so_far{SampleType::float32, output};
    run_stretches(work.queue, {StretchLayout::of_tiles(spectra), so_far, cleaned},
                  SubtractMeans{measure_means(&work.queue, spectra, so_far, scratch)});
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    const CleanTallies counted{tallies[0], tallies[1], tallies[2]};
    const auto samples = static_cast<double>(std::max<u64>(counted.samples, 1));
    return {{"share_flagged", static_cast<double>(counted.flagged) / samples},
            {"share_clipped", static_cast<double>(counted.clipped) / samples}};
  }

 private:
  void plan_mask(const StreamInfo& input, Checker& check) {
    const Axis& axis = input.axes.back();
    masked_.assign(axis.length, 0);
    check.attempt("mask", [&] {
      for (const OneOrMore<Quantity>& range : mask_) {
        if (mask_range(range, axis, masked_)) continue;
        check.warn("mask", fmt::format("the mask at {:g} {} lies outside the band",
                                       static_cast<double>(range[0].number), range[0].unit));
      }
    });
    const auto declared =
        static_cast<u64>(std::max(parse_quantity(metadata_of(input, "nfpc")).value_or(Quantity{}).number, 0.0L));
    // A cut from a band no longer says where its coarse channels begin.
    const u64 period = coarse_channel_.value_or(declared > 1 && axis.length % declared == 0 ? declared : 0);
    for (u64 channel = 0; period != 0 && channel < axis.length; ++channel) {
      if ((axis.first_index + channel) % period == period / 2) masked_[channel] = 1;
    }
  }

  [[nodiscard]] Tiling tiles_of(const Window& window) const {
    if (flag_ == 0) return {1, window.frames, cells_, window.frames, 0};
    return {1, window.frames, cells_, tile_, window.first % tile_};
  }

  [[nodiscard]] Tiling spectra_of(u64 frames) const {
    return {frames * (cells_ / masked_.size()), masked_.size(), 1, masked_.size(), 0};
  }

  std::vector<OneOrMore<Quantity>> mask_;
  std::optional<u64> coarse_channel_;
  double flag_ = 6;
  Quantity window_{2048};
  std::optional<double> clip_;
  bool zero_dm_ = false;

  SampleType type_{};
  u64 cells_ = 1;
  u64 tile_ = 1;
  std::vector<std::uint8_t> masked_;
};

const Registration<Clean> kRegistration(
    "clean", "Takes interference out of spectra. Dropped samples become NaNs, to which searches give no weight.");

}  // namespace
}  // namespace sluice
