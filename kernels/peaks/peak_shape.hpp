// Prominence and width as scipy.signal defines them, in double precision as it does.
#pragma once

#include <algorithm>
#include <limits>

#include "sluice/kernels/base/level.hpp"

namespace sluice {

struct PeakShape {
  double prominence;
  double width;  // at half the prominence
};

// Where a flank falls through a height: `overshoot` short of the sample at `distance`.
struct Crossing {
  u64 distance;
  double overshoot;

  [[nodiscard]] SLUICE_HOST_DEVICE double from_peak() const { return static_cast<double>(distance) - overshoot; }
};

// One side of a peak, by distance from it.
template <class Pointer>
struct Flank {
  Pointer peak;
  i64 stride;
  Polarity polarity;
  u64 reach;
  u64 walked = 0;
  u64 base = 0;  // the distance of the lowest sample so far

  [[nodiscard]] SLUICE_HOST_DEVICE double at(u64 distance) const {
    return orient(static_cast<double>(peak[static_cast<i64>(distance) * stride]), polarity);
  }

  // Walks on until it is under `depth`. Returns false if the flank ends first, at its reach or at a higher sample.
  SLUICE_HOST_DEVICE bool descend_under(double depth) {
    const double top = at(0);
    double lowest = at(base);
    while (lowest >= depth) {
      if (walked == reach || !(at(walked + 1) <= top)) return false;
      if (at(++walked) < lowest) {
        lowest = at(walked);
        base = walked;
      }
    }
    return true;
  }

  SLUICE_HOST_DEVICE void walk_to_end() { descend_under(-std::numeric_limits<double>::infinity()); }

  [[nodiscard]] SLUICE_HOST_DEVICE Crossing find_crossing(double height) const {
    u64 distance = 0;
    while (distance < base && at(distance) > height) ++distance;
    const double overshoot = at(distance) < height ? (height - at(distance)) / (at(distance - 1) - at(distance)) : 0;
    return {distance, overshoot};
  }
};

template <class T>
SLUICE_HOST_DEVICE PeakShape measure_peak(const T* peak, i64 stride, Polarity polarity, u64 left_reach,
                                          u64 right_reach) {
  Flank<const T*> left{peak, -stride, polarity, left_reach};
  Flank<const T*> right{peak, stride, polarity, right_reach};
  // Only the higher base counts, so the flanks take turns. On a slope, one alone would run to the end for every peak.
  while (left.descend_under(right.at(right.base)) && right.descend_under(left.at(left.base))) {
  }
  if (left.base == 0 || right.base == 0) return {};
  const double prominence = left.at(0) - std::max(left.at(left.base), right.at(right.base));
  const double height = left.at(0) - (prominence / 2);
  return {prominence, left.find_crossing(height).from_peak() + right.find_crossing(height).from_peak()};
}

}  // namespace sluice
