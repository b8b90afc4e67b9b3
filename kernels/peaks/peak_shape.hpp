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

  // `flank.at(distance)` is the first sample that is not over the height, or else the flank's base.
  template <class Side>
  SLUICE_HOST_DEVICE static Crossing of(const Side& flank, u64 distance, double height) {
    const double sample = flank.at(distance);
    return {distance, sample < height ? (height - sample) / (flank.at(distance - 1) - sample) : 0};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE double from_peak() const { return static_cast<double>(distance) - overshoot; }
};

// One side of a peak, by distance from it.
template <class T>
struct Flank {
  const T* peak;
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

  [[nodiscard]] SLUICE_HOST_DEVICE Crossing find_crossing(double height) const {
    u64 distance = 0;
    while (distance < base && at(distance) > height) ++distance;
    return Crossing::of(*this, distance, height);
  }
};

template <class T>
SLUICE_HOST_DEVICE PeakShape measure_peak(const T* peak, i64 stride, Polarity polarity, u64 left_reach,
                                          u64 right_reach) {
  Flank<T> left{peak, -stride, polarity, left_reach};
  Flank<T> right{peak, stride, polarity, right_reach};
  // Only the higher base counts, so the flanks take turns. On a slope, one alone would run to the end for every peak.
  while (left.descend_under(right.at(right.base)) && right.descend_under(left.at(left.base))) {
  }
  if (left.base == 0 || right.base == 0) return {};
  const double prominence = left.at(0) - std::max(left.at(left.base), right.at(right.base));
  const double height = left.at(0) - (prominence / 2);
  return {prominence, left.find_crossing(height).from_peak() + right.find_crossing(height).from_peak()};
}

// No less than the peak's prominence: how far the flank that ends first has fallen. Both are followed for `reach`
// samples, which may or may not be where they end. In noise this takes a few steps, in the samples' own type.
template <class T>
SLUICE_HOST_DEVICE double bound_prominence(const T* peak, i64 stride, Polarity polarity, u64 reach, bool ends_flanks) {
  // Prominence compares doubles, in which large integers may be equal.
  using Compared = std::conditional_t<sizeof(T) == sizeof(double), double, T>;
  const auto value_at = [&](const T* sample) { return orient(static_cast<Compared>(*sample), polarity); };
  const Compared top = value_at(peak);
  const auto fall_to = [&](Compared low) { return static_cast<double>(top) - static_cast<double>(low); };
  Compared left_low = top;
  Compared right_low = top;
  const T* left = peak;
  const T* right = peak;
  for (const T* last = peak + (static_cast<i64>(reach) * stride); right != last;) {
    const Compared before = value_at(left -= stride);
    const Compared after = value_at(right += stride);
    const bool left_goes_on = before <= top;
    const bool right_goes_on = after <= top;
    if (!(left_goes_on & right_goes_on)) return fall_to(left_goes_on ? right_low : left_low);
    left_low = std::min(left_low, before);
    right_low = std::min(right_low, after);
  }
  return ends_flanks ? fall_to(std::max(left_low, right_low)) : std::numeric_limits<double>::infinity();
}

}  // namespace sluice
