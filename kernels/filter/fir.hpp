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

}  // namespace sluice
