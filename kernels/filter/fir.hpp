// Filters along the middle axis of [outer][length][inner]. A row is a position on `outer`, and a column an element of
// its output, which has only whole windows.
#pragma once

#include "sluice/kernels/filter/arithmetic.hpp"

namespace sluice {

// Adds the products from tap 0, which meets the newest sample, on.
template <class Value>
struct Convolve {
  AnySamples from;
  const Value* taps;
  u64 tap_count;
  u64 inner;
  u64 columns;
  Results<Value> to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 reach = (tap_count - 1) * inner;
    const u64 newest = (row * (columns + reach)) + reach + column;
    PerLane<Value, Lanes> sums{};
    read_typed<Value>(from, [&](const auto* typed) {
      for (u64 tap = 0; tap < tap_count; ++tap) {
        const auto* samples = typed + (newest - (tap * inner));
        const Value weight = taps[tap];
        for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] += weight * static_cast<Value>(+samples[lane]);
      }
    });
    to.store(sums, (row * columns) + column);
  }
};

// Makes a trapezoid from the sums of `rise` samples, and for the pole-zero correction the sums of `lag` of those.
struct ShapeTrapezoid {
  AnySamples sums;
  AnySamples double_sums;  // with no data if there is no correction
  u64 lag;                 // the rise and the flat top
  u64 inner;
  u64 columns;
  double rise;
  double loss;  // the share of itself that a pulse loses with each sample
  Results<double> to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 oldest = (row * (columns + (lag * inner))) + column;
    PerLane<double, Lanes> heights = load_values<double, Lanes>(sums, oldest + (lag * inner));
    const PerLane<double, Lanes> before = load_values<double, Lanes>(sums, oldest);
    for (u32 lane = 0; lane < Lanes; ++lane) heights[lane] -= before[lane];
    if (double_sums.data != nullptr) {
      const PerLane<double, Lanes> areas = load_values<double, Lanes>(double_sums, (row * (columns + inner)) + column);
      for (u32 lane = 0; lane < Lanes; ++lane) heights[lane] += loss * areas[lane];
    }
    for (double& height : heights) height /= rise;
    to.store(heights, (row * columns) + column);
  }
};

}  // namespace sluice
