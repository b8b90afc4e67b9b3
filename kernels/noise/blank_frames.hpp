// Recorders fill in for lost spectra with zeros, or with one spectrum again and again. A row is a frame in both of
// these.
#pragma once

#include <limits>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/tiling.hpp"

namespace sluice {

inline constexpr u64 kManySeries = 32;  // with fewer, such a frame may be chance

// There is one column.
struct FindBlankFrames {
  AnySamples samples;
  Tiling tiling;  // along time
  std::uint8_t* blank;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 /*column*/) const {
    const u64 cells = tiling.inner;
    // From the middle, since the edges of a band are often zero.
    const auto has_only = [&](const auto& sample_at) {
      u64 equal = 0;
      for (u64 cell = cells / 2; equal < cells && samples.at<double>((frame * cells) + cell) == sample_at(cell);
           ++equal)
        cell = cell + 1 == cells ? 0 : cell + 1;
      return equal == cells;
    };
    // The neighbour is of the same tile, since any window holds all of that.
    const u64 tile = (frame + tiling.lead) / tiling.tile;
    const u64 other = frame == tiling.begin_of(tile) ? frame + 1 : frame - 1;
    const auto of_other = [&](u64 cell) { return samples.at<double>((other * cells) + cell); };
    blank[frame] =
        has_only([](u64 /*cell*/) { return 0.0; }) || (tiling.size_of(tile) > 1 && has_only(of_other)) ? 1 : 0;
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
