// The mean and deviation of each tile of each series, the same to the bit on either device.
#pragma once

#include <optional>

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/clipping.hpp"
#include "sluice/kernels/noise/tiling.hpp"

namespace sluice {

// Positions within a tile are counted in 32 bits.
inline constexpr u64 kLongestTile = u64{1} << 31U;

// Arrays [outer][tile][inner]. Samples that are not finite are never counted, and a tile without any has only zeros.
struct Moments {
  double* count;
  double* mean;
  double* deviation;
};

struct LeftOut {
  std::optional<Clipping> outliers;
  const std::uint8_t* positions = nullptr;  // [outer][length], not 0 for these
};

// These take their memory, that of the results too, from `scratch`. Given no queue they do no more than that, and what
// they take is enough for any array with no more tiles.
Moments measure_moments(const Queue* queue, const Tiling& tiling, const AnySamples& samples, const LeftOut& left_out,
                        Carver& scratch);
// A tile without samples has a NaN.
const double* measure_means(const Queue* queue, const Tiling& tiling, const AnySamples& samples, Carver& scratch);

}  // namespace sluice
