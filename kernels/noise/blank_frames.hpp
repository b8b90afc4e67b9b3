// Recorders fill in for lost spectra with zeros. A row is a frame in both of these.
#pragma once

#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

inline constexpr u64 kManySeries = 32;  // fewer zeros in a frame may be chance

// There is one column.
struct FindBlankFrames {
  AnySamples samples;
  u64 cells;
  std::uint8_t* blank;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 /*column*/) const {
    // From the middle, since the edges of a band are often zero.
    u64 zeros = 0;
    while (zeros < cells && samples.at<double>((frame * cells) + (((cells / 2) + zeros) % cells)) == 0) ++zeros;
    blank[frame] = zeros == cells ? 1 : 0;
  }
};

// A column is a share of a frame's cells.
struct DropBlankFrames {
  const std::uint8_t* blank;
  u64 cells;
  u64 shares;
  float* frames;
  u64* dropped;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 first) const {
    if (blank[frame] == 0) return;
    if (first == 0) tally(dropped, 1);
    for (u64 share = first; share < first + Lanes; ++share) {
      for (u64 cell = share; cell < cells; cell += shares)
        frames[(frame * cells) + cell] = std::numeric_limits<float>::quiet_NaN();
    }
  }
};

}  // namespace sluice
