// Subtracts measured means from samples, and divides them by their deviations.
#pragma once

#include <cmath>
#include <limits>

#include "sluice/kernels/noise/moments.hpp"

namespace sluice {

// Gives the frames of each batch one deviation, the root mean square of their own. A row is a batch; a column one of
// a frame's moments.
struct PoolDeviations {
  Tiling batches;
  Moments moments;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 batch, u64 first) const {
    for (u64 column = first; column < first + Lanes; ++column) {
      const u64 begin = (batches.begin_of(batch) * batches.inner) + column;
      const u64 end = begin + (batches.size_of(batch) * batches.inner);
      double squares = 0;
      double count = 0;
      for (u64 at = begin; at < end; at += batches.inner) {
        squares += moments.count[at] * moments.deviation[at] * moments.deviation[at];
        count += moments.deviation[at] > 0 ? moments.count[at] : 0;
      }
      for (u64 at = begin; at < end; at += batches.inner)
        moments.deviation[at] = count > 0 ? std::sqrt(squares / count) : 0;
    }
  }
};

// A sample whose moments rest on fewer than these becomes a NaN, and is counted.
struct LeastSamples {
  double count = 0;
  u64* unmeasured = nullptr;
};

// Writes (sample - mean) / deviation, both taken on a straight line between the centres of the two nearest tiles.
// A tile counts by the samples it holds, so a sliver at the end of the data does no harm.
// A row is a stretch between two centres; a column an element of it.
template <class Real>
struct Standardize {
  Tiling tiling;
  AnySamples samples;
  Moments moments;
  double centring;  // 1, or 0 to leave the mean in
  u64 begin;        // the positions to write
  u64 end;
  Real* output;
  LeastSamples least;

  // Counted from the centre of the tile before the first.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 shifted(u64 position) const {
    return position + tiling.lead + tiling.tile - (tiling.tile / 2);
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 stretches() const {
    return (shifted(end - 1) / tiling.tile) - (shifted(begin) / tiling.tile) + 1;
  }
  [[nodiscard]] Grid grid() const {
    return {tiling.outer * stretches(), std::min(tiling.tile, end - begin) * tiling.inner, 4};
  }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 outer = row / stretches();
    const u64 upper = (shifted(begin) / tiling.tile) + (row % stretches());
    const u64 place = std::max(upper * tiling.tile, shifted(begin)) + (column / tiling.inner);
    const u64 stop = std::min((upper + 1) * tiling.tile, shifted(end));
    const u64 series = column % tiling.inner;
    if (place >= stop) return;
    if constexpr (Lanes > 1) {
      if (tiling.inner == 1 ? place + Lanes > stop : series + Lanes > tiling.inner) {
        for (u32 lane = 0; lane < Lanes; ++lane) run<1>(row, column + lane);
        return;
      }
    }

    const u64 position = place - shifted(0);
    const auto loaded = samples.load<double, Lanes>((((outer * tiling.length) + position) * tiling.inner) + series);
    // Past either end, the one tile that is there stands for both.
    const u64 tiles = tiling.tiles();
    const u64 left = (((outer * tiles) + std::max<u64>(upper, 1) - 1) * tiling.inner) + series;
    const u64 right = (((outer * tiles) + std::min(upper, tiles - 1)) * tiling.inner) + series;
    const auto past_centre = static_cast<double>(place - (upper * tiling.tile));
    const double overlap = left == right ? 2 : 0;
    u32 unmeasured = 0;
    const auto standardized = [&](double sample, double distance, u32 lane) {
      const double rest = static_cast<double>(tiling.tile) - distance;
      const double left_weight = rest * moments.count[left + lane];
      const double right_weight = distance * moments.count[right + lane];
      const double excess = (left_weight * (sample - (centring * moments.mean[left + lane]))) +
                            (right_weight * (sample - (centring * moments.mean[right + lane])));
      // A constant tile is a dropout, and says nothing of the noise beside it.
      const double left_noise = moments.deviation[left + lane];
      const double right_noise = moments.deviation[right + lane];
      const double noise = (left_weight * (left_noise > 0 ? left_noise : right_noise)) +
                           (right_weight * (right_noise > 0 ? right_noise : left_noise));
      const double ratio = noise > 0 ? excess / noise : 0;
      // Samples of unequal weights count as the square of their sum over the sum of their squares.
      const double weights = left_weight + right_weight;
      const double squares = (left_weight * (rest + (overlap * distance))) + (right_weight * distance);
      const bool is_finite = sample - sample == 0;  // NOLINT(misc-redundant-expression)
      const bool too_few = weights * weights < least.count * squares;
      unmeasured += is_finite && too_few ? 1 : 0;
      const double measured = too_few ? std::numeric_limits<double>::quiet_NaN() : ratio;
      return static_cast<Real>(is_finite ? measured : sample);
    };
    PerLane<Real, Lanes> result;
    if (tiling.inner == 1) {
      for (int lane = 0; lane < int{Lanes}; ++lane) result[lane] = standardized(loaded[lane], past_centre + lane, 0);
    } else {
      for (u32 lane = 0; lane < Lanes; ++lane) result[lane] = standardized(loaded[lane], past_centre, lane);
    }
    store(result, output + (((outer * (end - begin)) + position - begin) * tiling.inner) + series);
    tally(least.unmeasured, unmeasured);
  }
};

}  // namespace sluice
