// The mean and deviation of each tile of each series, the same to the bit on either device.
#pragma once

#include <optional>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/clipping.hpp"

namespace sluice {

// An array [outer][length][inner] whose middle axis is cut into tiles.
struct Tiling {
  u64 outer = 1;
  u64 length = 0;
  u64 inner = 1;
  u64 tile = 1;
  u64 lead = 0;  // the positions of the first tile that lie before the array

  [[nodiscard]] SLUICE_HOST_DEVICE u64 tiles() const { return ceil_div(length + lead, tile); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 begin_of(u64 index) const { return index == 0 ? 0 : (index * tile) - lead; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 size_of(u64 index) const {
    return std::min(begin_of(index + 1), length) - begin_of(index);
  }
};

// Arrays [outer][tile][inner]. Samples that are not finite are never counted.
struct Moments {
  double* count;
  double* mean;
  double* deviation;
};

struct LeftOut {
  std::optional<Clipping> outliers;
  const std::uint8_t* positions = nullptr;  // [outer][length], not 0 for these; needs kManySeries series
};

inline constexpr u64 kManySeries = 32;

// Enough for any array with no more tiles.
u64 moments_scratch_bytes(const Tiling& longest);

// The results lie in `scratch`.
Moments measure_moments(const Queue& queue, const Tiling& tiling, AnySamples samples, const LeftOut& left_out,
                        std::byte* scratch);

}  // namespace sluice
