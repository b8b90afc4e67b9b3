// The steps that take interference out of spectra [frame][cell], the channel being the last axis.
#pragma once

#include <limits>

#include "sluice/kernels/noise/few_values.hpp"
#include "sluice/kernels/noise/moments.hpp"

namespace sluice {

struct CleanTallies {
  u64 samples;
  u64 flagged;
  u64 clipped;
};

// Decides which cells of each tile to drop. A row is a tile; a column a cell.
struct FlagChannels {
  static constexpr double kLeastSamples = 32;

  Tiling tiling;
  u64 channels;
  const std::uint8_t* masked;  // for each channel
  Moments moments;
  double sigmas;  // 0 if only the mask counts; there are then no moments
  std::uint8_t* flags;
  CleanTallies* tallies;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 tile, u64 first) const {
    u64 flagged = 0;
    for (u64 cell = first; cell < first + Lanes; ++cell) {
      const u64 at = (tile * tiling.inner) + cell;
      flags[at] = masked[cell % channels] != 0 || (sigmas > 0 && stands_out(at, cell % channels)) ? 1 : 0;
      flagged += flags[at];
    }
    tally(&tallies->flagged, flagged * tiling.size_of(tile));
    if (first == 0) tally(&tallies->samples, tiling.inner * tiling.size_of(tile));
  }

  // A burst or a sloping bandpass moves a channel's neighbours too, and so does not count.
  [[nodiscard]] SLUICE_HOST_DEVICE bool stands_out(u64 at, u64 channel) const {
    if (moments.count[at] < kLeastSamples) return false;
    if (moments.deviation[at] == 0) return true;
    const u64 span = std::min(u64{FewValues::kMost}, channels);
    const u64 lowest = std::min(channel - std::min(channel, span / 2), channels - span);
    FewValues means;
    FewValues deviations;
    for (u64 other = at - channel + lowest; other < at - channel + lowest + span; ++other) {
      if (moments.count[other] < kLeastSamples || moments.deviation[other] == 0) continue;
      means.add(moments.mean[other]);
      deviations.add(moments.deviation[other]);
    }
    // The scatter of so few may come out below what chance alone gives.
    const double chance = deviations.median() / std::sqrt(moments.count[at]);
    return std::abs(moments.mean[at] - means.median()) > sigmas * std::max(means.deviation(), chance) ||
           moments.deviation[at] - deviations.median() > sigmas * std::max(deviations.deviation(), chance);
  }
};

// A row is a frame; a column a cell.
struct DropAndClip {
  Tiling tiling;
  AnySamples samples;
  const std::uint8_t* flags;
  float limit;
  float* output;
  CleanTallies* tallies;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 first) const {
    const std::uint8_t* flag = flags + ((frame + tiling.lead) / tiling.tile * tiling.inner) + first;
    auto values = samples.load<float, Lanes>((frame * tiling.inner) + first);
    u32 clipped = 0;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const float value = flag[lane] != 0 ? std::numeric_limits<float>::quiet_NaN() : values[lane];
      const bool beyond = std::abs(value) > limit;
      values[lane] = beyond ? std::copysign(limit, value) : value;
      clipped += beyond ? 1 : 0;
    }
    store(values, output + (frame * tiling.inner) + first);
    tally(&tallies->clipped, clipped);
  }
};

// A row is a spectrum; a column a channel.
struct SubtractMeans {
  u64 channels;
  const double* means;
  float* spectra;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 spectrum, u64 first) const {
    const auto mean = static_cast<float>(means[spectrum]);
    for (u32 lane = 0; lane < Lanes; ++lane) spectra[(spectrum * channels) + first + lane] -= mean;
  }
};

}  // namespace sluice
