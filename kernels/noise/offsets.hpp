// Measures an offset on tiles of each series, and subtracts it: what `baseline` and `pileup` do.
#pragma once

#include "sluice/kernels/base/value_type.hpp"
#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

// Integer offsets are means rounded down to this many binary places.
inline constexpr u32 kFractionBits = 16;
inline constexpr u32 kWholeCount = 1U << kFractionBits;

inline constexpr u32 kTrackedTiles = 15;

// How an offset with a fraction is taken from integers.
enum class Rounding : std::uint8_t { nearest, spread };

// Which samples give a position its offset.
enum class OffsetFrom : std::uint8_t {
  own_tile,
  first_tile,
  // The median of the means of the kTrackedTiles before its own, or for the first tiles of those themselves. Means that
  // are NaNs are left out, and of two middle values the lower is taken.
  earlier_tiles,
};

// Samples count if they are strictly between these.
struct OffsetCuts {
  long double above = -std::numeric_limits<long double>::infinity();
  long double below = std::numeric_limits<long double>::infinity();
};

struct OffsetJob {
  ValueType arithmetic{};  // float64, or integers with two bits more than the samples
  Tiling tiling;           // with no lead
  OffsetFrom source{};
  OffsetCuts cuts;
  double if_empty = 0;  // the offset of reals with no sample to measure; integers get 0
  Rounding rounding{};
  u64 begin = 0;        // the first position to write
  u64 first_index = 0;  // of position 0, which fixes where a spread fraction falls
};

// Given no queue it only takes its memory from `scratch`, which is then enough for any shorter array.
void subtract_offsets(const Queue* queue, const OffsetJob& job, const AnySamples& from, const SampleWriter& to,
                      Carver& scratch);

}  // namespace sluice
