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
    std::array<PerLane<double, Lanes>, (2 * kMedianReach) + 1> around;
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
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const FewNumbers<double, (2 * kMedianReach) + 1> few([&](u32 tile) { return around[tile][lane]; });
      const double median = few.count() == 0 ? kNone : (few.lower_median() + few.upper_median()) / 2;
      const auto coarse = static_cast<Real>(median);
      levels.coarse[to + first + lane] = coarse;
      levels.fine[to + first + lane] = static_cast<Real>(median - coarse);
    }
    const auto leave_empty = [&](u64 at) { levels.coarse[at] = levels.fine[at] = static_cast<Real>(kNone); };
    for (u64 column = first; column < std::min(first + Lanes, inner); ++column) {
      leave_empty(to + column - inner);
      leave_empty(to + column + columns);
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
