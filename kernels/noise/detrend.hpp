// The baseline that `detrend` subtracts: at each tile's centre the median of the means around it, and straight lines
// between those.
#pragma once

#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

// Arrays [outer][tile][inner], with one more tile at either end. A level is the sum of its two parts, which is finer
// than the samples. The first is a NaN where there is none.
template <class Real>
struct BaselineLevels {
  Real* coarse;
  Real* fine;
};

inline constexpr u32 kMedianReach = 5;  // tiles on either side
inline constexpr u32 kMedianTiles = (2 * kMedianReach) + 1;

// The baseline's rise from tile to tile, for a median that lacks some tiles and so leans to one side. It is the least
// that all pairs of tiles agree on, so that a pulse is not taken for it. A tile beside a missing one may be a sliver,
// and is left out.
template <class MeanAt>
SLUICE_HOST_DEVICE double slope_of_tiles(const MeanAt& mean_at) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  std::array<double, kMedianTiles> whole;
  u32 wholes = 0;
  unrolled<kMedianTiles>([&](u32 tile) {
    const double beside = mean_at(tile == 0 ? tile : tile - 1) + mean_at(tile + 1 == kMedianTiles ? tile : tile + 1);
    whole[tile] = mean_at(tile) + (beside - beside);
    wholes += is_finite(whole[tile]) ? 1U : 0U;
  });
  double least = kEndless;
  double most = -kEndless;
  u32 pairs = 0;
  unrolled<kMedianTiles - 2>([&](u32 tile) {
    const double far = tile + 3 < kMedianTiles ? whole[std::min(tile + 3, kMedianTiles - 1)] : blank_sample<double>();
    const double rise = wholes > 4 ? (far - whole[tile]) / 3 : (whole[tile + 2] - whole[tile]) / 2;
    least = rise < least ? rise : least;
    most = rise > most ? rise : most;
    pairs += is_finite(rise) ? 1U : 0U;
  });
  const double agreed = (least > 0 ? least : 0) + (most < 0 ? most : 0);
  return wholes < kMedianTiles && pairs >= 2 ? agreed : 0;
}

// A row is a position on `outer`; a column one tile of one series.
template <class Real>
struct RunningMedian {
  u64 columns;
  u64 inner;
  const double* means;
  bool stays_centred;  // near an end it then follows a slope exactly, and also whatever fills a tile
  BaselineLevels<Real> levels;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
    const u64 reach = kMedianReach * inner;
    const double* own = means + (row * columns);
    const u64 to = (row * (columns + (2 * inner))) + inner;
    // Away from the ends the means are loaded without a test, and so as vectors.
    std::array<PerLane<double, Lanes>, kMedianTiles> around;
    for (u32 tile = 0; tile < around.size(); ++tile) {
      const u64 distance = (tile < kMedianReach ? kMedianReach - tile : tile - kMedianReach) * inner;
      const bool looks_back = tile < kMedianReach || stays_centred;
      const bool looks_ahead = tile > kMedianReach || stays_centred;
      const u64 lowest = looks_back ? distance : 0;
      const u64 end = looks_ahead ? columns - std::min(distance, columns) : columns;
      const u64 shift = (tile * inner) - reach;
      if (first >= lowest && first + Lanes <= end) {
        for (u32 lane = 0; lane < Lanes; ++lane) around[tile][lane] = own[first + shift + lane];
      } else {
        for (u64 column = first; column < first + Lanes; ++column)
          around[tile][column - first] = column >= lowest && column < end ? own[column + shift] : kNone;
      }
    }
    const auto set_level = [&](u64 at, double level) {
      const auto coarse = static_cast<Real>(level);
      levels.coarse[at] = coarse;
      levels.fine[at] = static_cast<Real>(level - coarse);
    };
    PerLane<double, Lanes> medians;
    PerLane<double, Lanes> slopes;
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const double leaning = slope_of_tiles([&](u32 tile) { return around[tile][lane]; });
      const double slope = slopes[lane] = stays_centred ? 0 : leaning;
      const FewNumbers<double, kMedianTiles> few(
          [&](u32 tile) { return around[tile][lane] - (slope * (static_cast<double>(tile) - kMedianReach)); });
      medians[lane] = few.count() == 0 ? kNone : (few.lower_median() + few.upper_median()) / 2;
      set_level(to + first + lane, medians[lane]);
    }
    for (u32 lane = 0; lane < Lanes && (first < inner || first + Lanes + inner > columns); ++lane) {
      const u64 column = first + lane;
      if (column < inner) set_level(to + column - inner, medians[lane] - slopes[lane]);
      if (column + inner >= columns) set_level(to + column + inner, medians[lane] + slopes[lane]);
    }
  }
};

// Its stretches lie between the tiles' centres. Where one end has no level, the other stands for both.
template <class Real>
struct SubtractBaseline {
  using Value = Real;

  struct Terms {
    Real coarse;
    Real fine;
    Real slope;
  };

  BaselineLevels<Real> levels;
  u64 inner;
  Real per_position;  // one over a tile's length
  u64* counts = nullptr;

  [[nodiscard]] SLUICE_HOST_DEVICE Terms terms(u64 at) const {
    const auto or_else = [](Real value, Real other) { return is_finite(value) ? value : other; };
    const Real coarse = levels.coarse[at];
    const Real fine = levels.fine[at];
    const Real next_coarse = levels.coarse[at + inner];
    const Real next_fine = levels.fine[at + inner];
    return {or_else(coarse, or_else(next_coarse, 0)), or_else(fine, or_else(next_fine, 0)),
            or_else((next_coarse - coarse) + (next_fine - fine), 0) * per_position};
  }

  SLUICE_HOST_DEVICE Real operator()(Real sample, const Terms& terms, StretchPlace place, u32& /*counted*/) const {
    return (sample - terms.coarse) - std::fma(distance_of<Real>(place), terms.slope, terms.fine);
  }
};

}  // namespace sluice
