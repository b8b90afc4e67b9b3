// The steps that take interference out of spectra [frame][cell], the channel being the last axis.
#pragma once

#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/moments.hpp"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

struct CleanTallies {
  u64 samples;
  u64 flagged;
  u64 clipped;
};

// Decides which cells of each tile to drop. A row is a tile; a column a cell.
struct FlagChannels {
  static constexpr double kLeastSamples = 32;
  static constexpr u64 kNeighbours = RoughNoise<double>::kValues;

  Tiling tiling;
  u64 channels;
  const std::uint8_t* masked;  // for each channel
  Moments moments;
  double sigmas;  // 0 if only the mask counts; there are then no moments
  u32* flags;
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

  // A quick test that most channels pass: none of the others is far enough away for their median to be.
  [[nodiscard]] SLUICE_HOST_DEVICE bool is_like_all(u64 at, u64 lowest, u64 span) const {
    double farthest = 0;
    double least_deviation = moments.deviation[at];
    for (u64 other = lowest; other < lowest + span; ++other) {
      const bool counts = (moments.count[other] >= kLeastSamples) & (moments.deviation[other] > 0);
      farthest = std::max(farthest, counts ? std::abs(moments.mean[at] - moments.mean[other]) : 0);
      least_deviation = std::min(least_deviation, counts ? moments.deviation[other] : least_deviation);
    }
    return std::max(farthest, moments.deviation[at] - least_deviation) <=
           sigmas * (least_deviation / std::sqrt(moments.count[at]));
  }

  // A burst or a sloping bandpass moves a channel's neighbours too, and so does not count.
  [[nodiscard]] SLUICE_HOST_DEVICE bool stands_out(u64 at, u64 channel) const {
    if (moments.count[at] < kLeastSamples) return false;
    if (moments.deviation[at] == 0) return true;
    const u64 span = std::min(u64{kNeighbours}, channels);
    const u64 lowest = at - channel + std::min(channel - std::min(channel, span / 2), channels - span);
    if (is_like_all(at, lowest, span)) return false;
    const auto among_neighbours = [&](const double* moment) {
      std::array<double, kNeighbours> values;
      for (u64 other = lowest; other < lowest + kNeighbours; ++other) {
        const bool counts =
            other < lowest + span && moments.count[other] >= kLeastSamples && moments.deviation[other] > 0;
        values[other - lowest] = counts ? moment[other] : std::numeric_limits<double>::quiet_NaN();
      }
      return RoughNoise<double>(values);
    };
    const RoughNoise means = among_neighbours(moments.mean);
    const RoughNoise deviations = among_neighbours(moments.deviation);
    // The scatter of so few may come out below what chance alone gives.
    const double chance = deviations.median / std::sqrt(moments.count[at]);
    return std::abs(moments.mean[at] - means.median) > sigmas * std::max(means.deviation, chance) ||
           moments.deviation[at] - deviations.median > sigmas * std::max(deviations.deviation, chance);
  }
};

// Its stretches are the tiles. Samples are read as Reals, and are floats from then on.
template <class Real>
struct DropAndClip {
  using Value = Real;

  const u32* flags;  // each 0 or 1
  float limit;
  u64* counts;  // of those clipped

  [[nodiscard]] SLUICE_HOST_DEVICE u32 terms(u64 at) const { return flags[at]; }

  SLUICE_HOST_DEVICE Real operator()(Real sample, u32 flag, StretchPlace /*place*/, u32& counted) const {
    // By bits, since the compiler makes no vector code of a choice that later tests could branch on.
    const u32 dropped = 0 - flag;
    const auto value = std::bit_cast<float>((std::bit_cast<u32>(static_cast<float>(sample)) & ~dropped) |
                                            (std::bit_cast<u32>(std::numeric_limits<float>::quiet_NaN()) & dropped));
    counted += std::abs(value) > limit ? 1U : 0U;
    const float lowered = value > limit ? limit : value;
    return lowered < -limit ? -limit : lowered;
  }
};

// A stretch is a spectrum.
struct SubtractMeans {
  using Value = float;

  const double* means;  // NaN for a spectrum with no finite sample
  u64* counts = nullptr;

  [[nodiscard]] SLUICE_HOST_DEVICE float terms(u64 at) const {
    const double mean = means[at];
    return is_finite(mean) ? static_cast<float>(mean) : 0;
  }

  SLUICE_HOST_DEVICE float operator()(float sample, float mean, StretchPlace /*place*/, u32& /*counted*/) const {
    return sample - mean;
  }
};

}  // namespace sluice
