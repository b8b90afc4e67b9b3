// The steps of measure_moments: a guess from a few samples, then passes that refine it.
#pragma once

#include <limits>

#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/noise/few_values.hpp"
#include "sluice/kernels/noise/moments.hpp"

namespace sluice {

// How a tile is summed in pieces. A tile of few series is read as rows of `ways` positions, so that lanes and warps
// have neighbouring samples. Each column of a chunk of rows gives one partial sum.
struct Chunking {
  static constexpr u64 kRows = 64;

  u64 ways;
  u64 per_tile;

  explicit Chunking(const Tiling& tiling)
      : ways(tiling.inner < kManySeries && tiling.tile >= 256 ? 32 : 1),
        per_tile(ceil_div(std::min(tiling.tile, tiling.length), ways * kRows)) {}
};

// Of the samples less the previous mean, which keeps their squares from cancelling.
struct MomentSums {
  double count;
  double sum;
  double squares;
};

struct ZoneSums {
  MomentSums kept;  // the core and the shoulders
  MomentSums shoulders;
  double signals;
};

// A series that is never negative may be power, whose tail is as long as its deviation is large beside its mean.
SLUICE_HOST_DEVICE inline Clipping clipping_at(const Clipping& stated, const Moments& moments,
                                               const std::uint8_t* never_negative, u64 at) {
  constexpr double kMostSkewed = 2.83;  // the square of a real Gaussian
  if (never_negative[at] == 0 || moments.mean[at] <= 0 || stated.skewness < 0) return stated;
  return Clipping(
      std::max(stated.skewness, std::min(2 * moments.deviation[at] / moments.mean[at], double{kMostSkewed})));
}

// A row is a tile; a column a series. It leaves a deviation of 0 where it cannot tell.
struct GuessMoments {
  static constexpr u32 kLeastToTell = 8;

  Tiling tiling;
  AnySamples samples;
  const std::uint8_t* skipped;
  Moments moments;
  u32 picks;
  std::uint8_t* never_negative;  // for each of the moments

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const u64 tile = row % tiling.tiles();
    const u64 size = tiling.size_of(tile);
    const u64 begin = (row / tiling.tiles() * tiling.length) + tiling.begin_of(tile);
    const u64 count = std::min<u64>(picks, size);
    for (u64 series = first; series < first + Lanes; ++series) {
      FewValues few;
      for (u64 pick = 0; pick < count; ++pick) {
        // Unevenly spaced, so that no period of the signal can match them.
        const u64 position = (pick * size / count) + (size / count * (pick * pick * 7 % count) / count);
        if (skipped != nullptr && skipped[begin + position] != 0) continue;
        few.add(samples.at<double>(((begin + position) * tiling.inner) + series));
      }
      const u64 at = (row * tiling.inner) + series;
      moments.count[at] = 0;
      moments.mean[at] = few.median();
      moments.deviation[at] = few.size() >= kLeastToTell ? few.deviation() : 0;
      never_negative[at] = few.least() >= 0 ? 1 : 0;
    }
  }
};

// A row is a chunk; a column one way of one series.
struct SumChunks {
  Tiling tiling;
  Chunking chunking;
  AnySamples samples;
  u64 sample_bytes;
  const std::uint8_t* skipped;
  Moments moments;
  Clipping clipping;
  double reach;  // the share of those limits to apply, or 0 for none
  const std::uint8_t* never_negative;
  ZoneSums* partial;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    constexpr double kLargest = std::numeric_limits<double>::max();
    const u64 tile_row = row / chunking.per_tile;
    const u64 tile = tile_row % tiling.tiles();
    const u64 width = chunking.ways * tiling.inner;
    const u64 origin = ((tile_row / tiling.tiles() * tiling.length) + tiling.begin_of(tile)) * tiling.inner;
    const u64 top = row % chunking.per_tile * Chunking::kRows * width;
    const u64 end = std::min(top + (Chunking::kRows * width), tiling.size_of(tile) * tiling.inner);

    PerLane<double, Lanes> centre;
    PerLane<double, Lanes> lowest;
    PerLane<double, Lanes> highest;
    PerLane<double, Lanes> core_lowest;
    PerLane<double, Lanes> core_highest;
    PerLane<double, Lanes> signal;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const u64 at = (tile_row * tiling.inner) + (chunking.ways == 1 ? first + lane : (first + lane) % tiling.inner);
      const Clipping own = clipping_at(clipping, moments, never_negative, at);
      // The guess's median distance understates the deviation of powers.
      const double deviation = moments.deviation[at] * (reach < 1 ? 1 + (own.skewness * own.skewness / 10) : 1);
      const bool clips = deviation * reach > 0;
      centre[lane] = moments.mean[at];
      lowest[lane] = clips ? -deviation * reach * own.below : -kLargest;
      highest[lane] = clips ? deviation * reach * own.above : kLargest;
      core_lowest[lane] = clips ? -deviation * as_rare_as(Clipping::kCoreSigmas, -own.skewness) : -kLargest;
      core_highest[lane] = clips ? deviation * as_rare_as(Clipping::kCoreSigmas, own.skewness) : kLargest;
      signal[lane] = deviation * Clipping::kSignalDeviations;
    }

    PerLane<double, Lanes> count{};
    PerLane<double, Lanes> sum{};
    PerLane<double, Lanes> squares{};
    PerLane<double, Lanes> shoulder_count{};
    PerLane<double, Lanes> shoulder_sum{};
    PerLane<double, Lanes> shoulder_squares{};
    PerLane<double, Lanes> signals{};
    const auto add = [&](u32 lane, double sample) {
      const double offset = sample - centre[lane];
      const double high_enough = offset >= lowest[lane] ? 1 : 0;
      const double weight = offset <= highest[lane] ? high_enough : 0;
      const double kept = weight != 0 ? offset : 0;
      const double low_shoulder = kept < core_lowest[lane] ? 1 : 0;
      const double shoulder = kept > core_highest[lane] ? 1 : low_shoulder;
      count[lane] += weight;
      sum[lane] += kept;
      squares[lane] += kept * kept;
      shoulder_count[lane] += shoulder;
      shoulder_sum[lane] += shoulder * kept;
      shoulder_squares[lane] += shoulder * kept * kept;
      signals[lane] += std::abs(offset) > signal[lane] ? 1 : 0;
    };
    u64 element = top + first;
    for (u64 position = (origin + top) / tiling.inner; element + Lanes <= end; element += width, ++position) {
      if (skipped != nullptr && skipped[position] != 0) continue;
      prefetch(samples.data, (origin + element + (u64{2} * Lanes)) * sample_bytes, Lanes * sample_bytes);
      const auto loaded = samples.load<double, Lanes>(origin + element);
      for (u32 lane = 0; lane < Lanes; ++lane) add(lane, loaded[lane]);
    }
    for (u32 lane = 0; lane < Lanes && element + lane < end; ++lane)
      add(lane, samples.at<double>(origin + element + lane));
    for (u32 lane = 0; lane < Lanes; ++lane) {
      partial[(row * width) + first + lane] = {{count[lane], sum[lane], squares[lane]},
                                               {shoulder_count[lane], shoulder_sum[lane], shoulder_squares[lane]},
                                               signals[lane]};
    }
  }
};

// A row is a tile; a column a series.
struct JoinChunks {
  u64 inner;
  u64 parts;  // of one series of one tile
  const ZoneSums* partial;
  Moments moments;
  bool clipped;
  Clipping clipping;
  const std::uint8_t* never_negative;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const auto add = [](MomentSums& to, const MomentSums& more, double weight) {
      to = {to.count + (weight * more.count), to.sum + (weight * more.sum), to.squares + (weight * more.squares)};
    };
    for (u64 series = first; series < first + Lanes; ++series) {
      MomentSums kept{};
      MomentSums shoulders{};
      double signals = 0;
      for (u64 part = row * parts; part < (row + 1) * parts; ++part) {
        const ZoneSums& more = partial[(part * inner) + series];
        add(kept, more.kept, 1);
        add(shoulders, more.shoulders, 1);
        signals += more.signals;
      }
      const u64 at = (row * inner) + series;
      const double samples = kept.count;
      if (samples == 0) continue;
      const Clipping own = clipping_at(clipping, moments, never_negative, at);
      MomentSums core = kept;
      add(core, shoulders, -1);
      const double core_spread = core.squares - (core.sum * core.sum / core.count);
      if (core_spread > kept.squares * 1e-9)
        add(kept, shoulders, own.shoulder_weight(core.squares, shoulders.squares, shoulders.count, signals) - 1);
      const double shift = kept.sum / kept.count;
      const double spread = kept.squares - (kept.sum * shift);
      // Where only outliers vary, as in 1-bit data that is mostly 0, they are the noise.
      const bool varies = spread > kept.squares * 1e-12;
      if (!varies && clipped && moments.count[at] != 0) continue;
      moments.count[at] = samples;
      moments.mean[at] += shift;
      moments.deviation[at] = varies ? std::sqrt(spread / kept.count) : 0;
    }
  }
};

}  // namespace sluice
