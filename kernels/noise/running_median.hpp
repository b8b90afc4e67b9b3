// The baseline that `detrend` subtracts.
#pragma once

#include "sluice/kernels/noise/few_values.hpp"
#include "sluice/kernels/noise/moments.hpp"

namespace sluice {

// Gives each tile the median of the means of those around it, as moments that Standardize only subtracts.
// A row is a tile; a column a series.
struct RunningMedian {
  static constexpr u64 kReach = 5;  // tiles on either side

  Tiling tiling;
  Moments tiles;
  bool stays_centred;  // near an end it then follows a slope exactly, and also whatever fills a tile
  Moments baseline;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const u64 tile = row % tiling.tiles();
    u64 before = std::min(u64{kReach}, tile);
    u64 after = std::min(u64{kReach}, tiling.tiles() - 1 - tile);
    if (stays_centred) before = after = std::min(before, after);
    for (u64 series = first; series < first + Lanes; ++series) {
      FewValues means;
      for (u64 other = row - before; other <= row + after; ++other) {
        if (tiles.count[(other * tiling.inner) + series] > 0) means.add(tiles.mean[(other * tiling.inner) + series]);
      }
      const u64 at = (row * tiling.inner) + series;
      baseline.count[at] = means.size() > 0 ? 1 : 0;
      baseline.mean[at] = (means.lower_median() + means.median()) / 2;
      baseline.deviation[at] = 1;
    }
  }
};

}  // namespace sluice
