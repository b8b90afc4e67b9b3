// Prominence and width as scipy.signal defines them, in double precision as it does.
#pragma once

#include <algorithm>

#include "sluice/kernels/level.hpp"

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

  [[nodiscard]] SLUICE_HOST_DEVICE double at(u64 distance) const {
    return orient(static_cast<double>(peak[static_cast<i64>(distance) * stride]), polarity);
  }

  // The distance of the lowest sample that comes before any higher than the peak.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 find_base() const {
    const double top = at(0);
    double lowest = top;
    u64 base = 0;
    for (u64 distance = 1; distance <= reach && at(distance) <= top; ++distance) {
      if (at(distance) < lowest) {
        lowest = at(distance);
        base = distance;
      }
    }
    return base;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Crossing find_crossing(double height, u64 base) const {
    u64 distance = 0;
    while (distance < base && at(distance) > height) ++distance;
    const double overshoot = at(distance) < height ? (height - at(distance)) / (at(distance - 1) - at(distance)) : 0;
    return {distance, overshoot};
  }
};

template <class T>
SLUICE_HOST_DEVICE PeakShape measure_peak(const T* peak, i64 stride, Polarity polarity, u64 left_reach,
                                          u64 right_reach) {
  const Flank<const T*> left{peak, -stride, polarity, left_reach};
  const Flank<const T*> right{peak, stride, polarity, right_reach};
  const u64 left_base = left.find_base();
  const u64 right_base = right.find_base();
  if (left_base == 0 || right_base == 0) return {};
  const double prominence = left.at(0) - std::max(left.at(left_base), right.at(right_base));
  const double height = left.at(0) - (prominence / 2);
  return {prominence,
          left.find_crossing(height, left_base).from_peak() + right.find_crossing(height, right_base).from_peak()};
}

}  // namespace sluice
