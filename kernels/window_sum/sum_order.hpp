// The order of additions in a window sum. Both devices follow it, so float sums agree bit for bit.
//
// Axes are summed first to last. A short window is added from its first sample on. For a long one the axis is cut into
// chunks, at fixed frame numbers. The windows that begin in one chunk share a core, the sum of the whole chunks that
// follow it, so each costs four additions at any length. The cores are themselves a window sum, of the chunks' totals.
// Nothing is ever subtracted, so a sum is untouched by samples outside its window and by where a block begins.
#pragma once

#include <array>

#include "sluice/kernels/portable.hpp"

// GCC unrolls at most 16 turns unasked, and makes vector code of a loop over chunks only if these loops are gone.
#ifdef __CUDACC__
#define SLUICE_UNROLL_CHUNK
#else
#define SLUICE_UNROLL_CHUNK _Pragma("GCC unroll 17")
#endif

namespace sluice {

// Odd, so that the chunks of a GPU's threads begin in different banks of shared memory.
inline constexpr u32 kSumChunk = 17;
inline constexpr u32 kShortWindow = (2 * kSumChunk) - 1;

// A long window, counted from the start of a chunk, is that chunk, the core's chunks, and a rest.
SLUICE_HOST_DEVICE constexpr u64 core_chunks_of(u64 window) {
  return (window / kSumChunk) - 1;
}
SLUICE_HOST_DEVICE constexpr u32 rest_of(u64 window) {
  return static_cast<u32>(window % kSumChunk);
}

template <class Sum, class Index>
SLUICE_HOST_DEVICE Sum total_of_chunk(const Sum* chunk, Index step) {
  Sum total = chunk[0];
  SLUICE_UNROLL_CHUNK
  for (u32 term = 1; term < kSumChunk; ++term) total += chunk[term * step];
  return total;
}

// Sums the windows that begin in `chunk`. `shared` is their core with its rest added sample by sample, and `later` is
// what follows that. `sums` may be `chunk`.
template <class Sum, class Index>
SLUICE_HOST_DEVICE void sum_from_chunk(const Sum* chunk, Sum shared, const Sum* later, Index step, Sum* sums) {
  std::array<Sum, kSumChunk> to_end;
  to_end[kSumChunk - 1] = chunk[(kSumChunk - 1) * step];
  SLUICE_UNROLL_CHUNK
  for (u32 after = kSumChunk - 1; after > 0; --after) to_end[after - 1] = chunk[(after - 1) * step] + to_end[after];
  sums[0] = to_end[0] + shared;
  SLUICE_UNROLL_CHUNK
  for (u32 first = 1; first < kSumChunk; ++first) {
    shared += later[(first - 1) * step];
    sums[first * step] = to_end[first] + shared;
  }
}

}  // namespace sluice
