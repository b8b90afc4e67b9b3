#include "sluice/stages/common/radio_signals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

constexpr double kLongestPulse = 1e6;  // samples in one channel
constexpr u64 kFramesForAMean = u64{1} << 22U;

struct Spectra {
  Coordinate seconds;
  Coordinate megahertz;
  u64 channels;

  Spectra(const StreamInfo& stream, double noise) : channels(stream.cells()) {
    const auto frequencies = stream.axes.back().coordinate_in("MHz");
    if (stream.axes.size() != 2 || !stream.frame_seconds() || !frequencies || !frequencies->table.empty()) {
      throw InputError(
          "it needs two axes with steps in time and frequency, as in shape: [1024], axes: [{name: time, step: 64, "
          "unit: us}, {name: freq, start: 1500, step: -0.25, unit: MHz}]");
    }
    if (noise <= 0) throw InputError("an 'snr' needs a 'noise' over 0");
    seconds = *stream.axes[0].coordinate_in("s");
    megahertz = *frequencies;
  }
};

// The mean of max(x - delay, 0) over delays from `least` to `most`.
double mean_ramp(double x, double least, double most) {
  if (x <= least) return 0;
  return x < most ? (x - least) * (x - least) / (2 * (most - least)) : x - ((least + most) / 2);
}

}  // namespace

DispersedPulse::DispersedPulse(const Settings& settings, const StreamInfo& stream, double noise) {
  const Spectra spectra(stream, noise);
  start_ = (settings.time - spectra.seconds.start) / spectra.seconds.step;
  width_ = static_cast<double>(stream.axes[0].samples_in(settings.width));
  highest_first_ = spectra.megahertz.step < 0;
  const double top = spectra.megahertz.at(highest_first_ ? 0 : spectra.channels - 1);
  const auto delay_at = [&](double rank) {
    const double frequency = top - (rank * std::abs(spectra.megahertz.step));
    if (frequency <= 0) throw InputError("the whole band must lie over 0 MHz");
    return kDispersionConstant * settings.dm * ((1 / (frequency * frequency)) - (1 / (top * top))) /
           spectra.seconds.step;
  };
  std::vector<double> centres;
  edges_.push_back(delay_at(-0.5));
  for (u64 rank = 0; rank < spectra.channels; ++rank) {
    centres.push_back(delay_at(static_cast<double>(rank)));
    edges_.push_back(delay_at(static_cast<double>(rank) + 0.5));
  }
  if (width_ < 1e-3) throw InputError("a pulse's width must be 0.001 samples or more");
  if (const double longest = width_ + edges_.back() - edges_[spectra.channels - 1]; !(longest <= kLongestPulse)) {
    throw InputError(fmt::format("with its smearing, a pulse would last {:g} samples in one channel; the most is {:g}",
                                 longest, kLongestPulse));
  }
  height_ = settings.snr * noise * std::sqrt(static_cast<double>(spectra.channels)) / best_boxcar(centres);
}

double DispersedPulse::shape(size_t rank, double after) const {
  const auto arrived_by = [&](double x) {
    return mean_ramp(x, edges_[rank], edges_[rank + 1]) - mean_ramp(x - width_, edges_[rank], edges_[rank + 1]);
  };
  return arrived_by(after + 1) - arrived_by(after);
}

double DispersedPulse::best_boxcar(std::span<const double> centres) const {
  const double margin = std::ceil(edges_.back() - edges_[centres.size() - 1]) + 2;
  std::vector<double> profile(static_cast<size_t>(width_ + (2 * margin)));
  for (size_t rank = 0; rank < centres.size(); ++rank) {
    const double first = std::floor(start_) - start_ + std::round(centres[rank]) - margin;
    for (size_t at = 0; at < profile.size(); ++at) profile[at] += shape(rank, first + static_cast<double>(at));
  }
  // It has one hump, so the best boxcar of each width covers its highest samples.
  std::ranges::sort(profile, std::greater{});
  double sum = 0;
  double best = 0;
  for (size_t at = 0; at < profile.size(); ++at) {
    sum += profile[at];
    best = std::max(best, sum / std::sqrt(static_cast<double>(at + 1)));
  }
  return best;
}

bool DispersedPulse::touches(u64 begin, u64 end) const {
  return static_cast<double>(end) - start_ > edges_.front() &&
         static_cast<double>(begin) - start_ < edges_.back() + width_;
}

void DispersedPulse::add_to(u64 frame, std::span<double> channels) const {
  const double after = static_cast<double>(frame) - start_;
  const auto lower_edges = std::span(edges_).subspan(1);
  auto rank = static_cast<size_t>(std::ranges::upper_bound(lower_edges, after - width_) - lower_edges.begin());
  for (; rank < channels.size() && edges_[rank] < after + 1; ++rank)
    channels[highest_first_ ? rank : channels.size() - 1 - rank] += height_ * shape(rank, after);
}

DriftingTone::DriftingTone(const Settings& settings, const StreamInfo& stream, double noise) {
  const Spectra spectra(stream, noise);
  if (stream.frames() == kUnbounded) throw InputError("a tone's 'snr' is that of the whole stream, so give 'frames'");
  start_ = ((settings.freq - spectra.megahertz.start) / spectra.megahertz.step) + 0.5;
  step_ = settings.drift * 1e-6 * spectra.seconds.step / spectra.megahertz.step;
  const auto channels = static_cast<double>(spectra.channels);
  const auto in_band = [&](u64 frame) { return position_in(frame) >= 0 && position_in(frame) < channels; };
  if (!in_band(0)) {
    throw InputError(fmt::format("{} MHz is outside the band, whose channels run from {} to {} MHz", settings.freq,
                                 spectra.megahertz.start, spectra.megahertz.at(spectra.channels - 1)));
  }
  if (!(std::abs(step_) <= channels)) throw InputError("this drift would cross the whole band within one frame");
  const auto all = std::views::iota(u64{0}, stream.frames());
  const auto frames = static_cast<u64>(std::ranges::partition_point(all, in_band) - all.begin());
  const u64 tried = std::min(frames, kFramesForAMean);
  double shares = 0;
  for (u64 frame = 0; frame < tried; ++frame) shares += share_of(std::floor(position_in(frame)), frame);
  const double mean_share = shares / static_cast<double>(tried);
  power_ = settings.snr * noise / (mean_share * std::sqrt(static_cast<double>(frames)));
}

double DriftingTone::share_of(double channel, u64 frame) const {
  const double low = position_in(frame) - (std::abs(step_) / 2);
  const double high = position_in(frame) + (std::abs(step_) / 2);
  return low == high ? 1 : (std::min(high, channel + 1) - std::max(low, channel)) / (high - low);
}

void DriftingTone::add_to(u64 frame, std::span<double> channels) const {
  const double low = position_in(frame) - (std::abs(step_) / 2);
  const double high = position_in(frame) + (std::abs(step_) / 2);
  auto channel = static_cast<size_t>(std::clamp(low, 0.0, static_cast<double>(channels.size())));
  for (; channel < channels.size() && static_cast<double>(channel) <= high; ++channel)
    channels[channel] += power_ * share_of(static_cast<double>(channel), frame);
}

}  // namespace sluice
