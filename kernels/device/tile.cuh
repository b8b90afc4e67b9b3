// The GPU's half of the tile skeleton. All the threads of a block call these together. None holds a barrier.
#pragma once

#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/tile.hpp"

namespace sluice {

// Adds up a count from every thread of a whole warp, so that they do not queue for one word.
__device__ inline void tally_warp(u64* count, u32 amount) {
  if (!__any_sync(kWholeWarp, amount != 0)) return;
  for (u32 distance = kWarpSize / 2; distance != 0; distance /= 2)
    amount += __shfl_down_sync(kWholeWarp, amount, distance);
  if (threadIdx.x % kWarpSize == 0) tally(count, amount);
}

// The quotient of a number under 2^20, in a few instructions where true division takes 20.
__device__ inline u32 small_quotient(u32 number, u32 divisor) {
  return static_cast<u32>(__fdividef(static_cast<float>(number) + 0.5F, static_cast<float>(divisor)));
}

// Asks for the whole patch at once. Otherwise a thread that takes several vectors waits for memory once for each.
__device__ inline void prefetch_patch(const SampleReader& from, const Patch& patch) {
  constexpr u32 kLineBytes = 128;
  constexpr u64 kSizes = 0x84'8844'2211;  // a digit for each SampleType
  const u32 size = (kSizes >> (4 * static_cast<u32>(from.stored()))) % 16;
  const u32 across = ((patch.columns * size) + kLineBytes - 1) / kLineBytes;
  for (u32 line = threadIdx.x; line < patch.rows * across; line += blockDim.x) {
    const u32 row = small_quotient(line, across);
    const std::byte* start = from.data + ((patch.first + (row * patch.pitch)) * size);
    asm volatile("prefetch.global.L2 [%0];" : : "l"(start + ((line - (row * across)) * kLineBytes)));
  }
}

// Calls `visit(row, column, values)` for each vector of the patch. Lanes past the end of a row may hold anything.
// A patch of several rows has under 2^20 vectors.
template <class Value, u32 Lanes = kVectorLanes<Value>, class Visit>
__device__ void for_each_vector(const SampleReader& from, const Patch& patch, const Visit& visit) {
  const u32 across = (patch.columns + Lanes - 1) / Lanes;
  for (u32 vector = threadIdx.x; vector < patch.rows * across; vector += blockDim.x) {
    const u32 row = patch.rows == 1 ? 0 : small_quotient(vector, across);
    const u32 column = (vector - (row * across)) * Lanes;
    visit(row, column,
          from.load<Value, Lanes>(patch.first + (row * patch.pitch) + column, min(patch.columns - column, Lanes)));
  }
}

// Each row of the tile needs room for whole vectors, and fills fastest if it starts on 16 bytes.
template <class Value, u32 Lanes = kVectorLanes<Value>>
__device__ void load_tile(const SampleReader& from, const Patch& patch, Value* tile, u32 tile_pitch) {
  for_each_vector<Value, Lanes>(from, patch, [&](u32 row, u32 column, const auto& values) {
    store_vector(values, tile + (row * tile_pitch) + column);
  });
}

}  // namespace sluice
