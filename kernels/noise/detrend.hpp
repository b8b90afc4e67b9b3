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

// The means of the tiles around each lane's own. One that is missing is a NaN.
template <size_t Lanes>
using MeansAround = std::array<std::array<double, Lanes>, kMedianTiles>;

// A tile beside a missing one may be a sliver, and becomes a NaN too.
template <size_t Lanes>
SLUICE_HOST_DEVICE MeansAround<Lanes> whole_tiles_of(const MeansAround<Lanes>& means) {
  MeansAround<Lanes> whole;
  for (u32 tile = 0; tile < kMedianTiles; ++tile) {
    const auto& before = means[tile == 0 ? tile : tile - 1];
    const auto& after = means[tile + 1 == kMedianTiles ? tile : tile + 1];
    for (u32 lane = 0; lane < Lanes; ++lane) whole[tile][lane] = means[tile][lane] + (0 * (before[lane] + after[lane]));
  }
  return whole;
}

// The baseline's rise from tile to tile, for a median that lacks some tiles and so leans to one side. It is the least
// that all pairs of whole tiles agree on, so that a pulse is not taken for it.
template <size_t Lanes>
SLUICE_HOST_DEVICE std::array<double, Lanes> slopes_of_tiles(const MeansAround<Lanes>& whole) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  std::array<double, Lanes> wholes{};
  for (const auto& means : whole) {
    for (u32 lane = 0; lane < Lanes; ++lane) wholes[lane] += static_cast<double>(is_finite(means[lane]));
  }
  std::array<double, Lanes> missing;
  std::array<double, Lanes> least;
  std::array<double, Lanes> most;
  std::array<double, Lanes> pairs{};
  for (u32 lane = 0; lane < Lanes; ++lane) {
    missing[lane] = blank_sample<double>();
    least[lane] = kEndless;
    most[lane] = -kEndless;
  }
  for (u32 tile = 0; tile + 2 < kMedianTiles; ++tile) {
    const auto& third = tile + 3 < kMedianTiles ? whole[tile + 3] : missing;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const double far = third[lane];
      const double near = whole[tile + 2][lane];
      const double rise = (wholes[lane] > 4 ? far : near) - whole[tile][lane];
      least[lane] = rise < least[lane] ? rise : least[lane];
      most[lane] = rise > most[lane] ? rise : most[lane];
      pairs[lane] += static_cast<double>(is_finite(rise));
    }
  }
  std::array<double, Lanes> slopes;
  for (u32 lane = 0; lane < Lanes; ++lane) {
    const double agreed = (std::max(least[lane], 0.0) + std::min(most[lane], 0.0)) / (wholes[lane] > 4 ? 3 : 2);
    slopes[lane] = (wholes[lane] < kMedianTiles) & (pairs[lane] >= 2) ? agreed : 0;
  }
  return slopes;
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
    const u64 to = (row * (columns + (2 * inner))) + inner;
    MeansAround<Lanes> around = means_around<Lanes>(row, first);
    const auto set_level = [&](u64 at, double level) {
      const auto coarse = static_cast<Real>(level);
      levels.coarse[at] = coarse;
      levels.fine[at] = static_cast<Real>(level - coarse);
    };
    PerLane<double, Lanes> slopes{};
    if (!stays_centred) slopes = slopes_of_tiles(whole_tiles_of(around));
    PerLane<double, Lanes> medians;
    for (u32 tile = 0; tile < kMedianTiles; ++tile) {
      for (u32 lane = 0; lane < Lanes; ++lane)
        around[tile][lane] -= slopes[lane] * (static_cast<double>(tile) - kMedianReach);
    }
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const FewNumbers<double, kMedianTiles> few([&](u32 tile) { return around[tile][lane]; });
      const double median = (few.lower_median() + few.upper_median()) / 2;
      medians[lane] = median + (0 * median);  // a NaN for the infinity that no numbers give
      set_level(to + first + lane, medians[lane]);
    }
    for (u32 lane = 0; lane < Lanes && (first < inner || first + Lanes + inner > columns); ++lane) {
      const u64 column = first + lane;
      if (column < inner) set_level(to + column - inner, medians[lane] - slopes[lane]);
      if (column + inner >= columns) set_level(to + column + inner, medians[lane] + slopes[lane]);
    }
  }

 private:
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE MeansAround<Lanes> means_around(u64 row, u64 first) const {
    constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
    const u64 reach = kMedianReach * inner;
    const double* own = means + (row * columns);
    // Away from the ends the means are loaded without a test, and so as vectors.
    MeansAround<Lanes> around;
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
    return around;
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
