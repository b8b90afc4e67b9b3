// The tuning constants of window sums. No result depends on them.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

struct SumTuning {
  // Of each of a tile's two buffers. They grow with the halo.
  u64 least_bytes;
  u64 most_bytes;
  u64 row_bytes;  // of those, what each row takes beside its values
  // What a tile costs, and each of its rows, counted in samples.
  u64 tile_cost;
  u64 row_cost;
  // An axis with fewer elements than this after it runs across a tile, and any other down.
  u64 wide_inner;
  bool has_vector_rows;  // a row must be whole vectors
};

// From the first-level cache to the second.
inline constexpr SumTuning kCpuSums{16 << 10, 128 << 10, 0, 256, 128, 64, false};
// Four tiles to a multiprocessor, and within the 48 KiB that any GPU gives a block.
inline constexpr SumTuning kGpuSums{22528, 22528, 8, 2048, 8, 16, true};

inline constexpr u32 kSumThreads = 256;
inline constexpr u32 kSumBlocksEach = 4;

// A window takes three passes, or a pair of axes two, where one would cost more than this many plain copies.
inline constexpr double kMostSumOverhead = 2.5;
inline constexpr double kMostTrapezoidOverhead = 6;

}  // namespace sluice
