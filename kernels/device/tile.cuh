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

// Calls `visit(row, column, values)` for each vector of the patch. Lanes past the end of a row may hold anything.
template <class Value, u32 Lanes = kVectorLanes<Value>, class Visit>
__device__ void for_each_vector(const SampleReader& from, const Patch& patch, const Visit& visit) {
  const u32 across = (patch.columns + Lanes - 1) / Lanes;
  for (u32 vector = threadIdx.x; vector < patch.rows * across; vector += blockDim.x) {
    const u32 row = patch.rows == 1 ? 0 : vector / across;
    const u32 column = (vector - (row * across)) * Lanes;
    visit(row, column,
          from.load<Value, Lanes>(patch.first + (row * patch.pitch) + column, min(patch.columns - column, Lanes)));
  }
}

// Each row of the tile needs room for whole vectors, and fills fastest if it starts on 16 bytes.
template <class Value>
__device__ void load_tile(const SampleReader& from, const Patch& patch, Value* tile, u32 tile_pitch) {
  for_each_vector<Value>(from, patch, [&](u32 row, u32 column, const auto& values) {
    store_vector(values, tile + (row * tile_pitch) + column);
  });
}

// Stores `value_at(row, column)` all over the patch, in vectors that are aligned wherever its rows begin.
template <class ValueAt>
__device__ void store_patch(const SampleWriter& to, const Patch& patch, const ValueAt& value_at) {
  constexpr u32 kLanes = 4;
  const u32 across = (patch.columns + (2 * kLanes) - 2) / kLanes;
  const u32 origin = static_cast<u32>(reinterpret_cast<std::uintptr_t>(to.data)) / to.bytes;
  u32 clamped = 0;
  for (u32 vector = threadIdx.x; vector < patch.rows * across; vector += blockDim.x) {
    const u32 row = patch.rows == 1 ? 0 : vector / across;
    const u64 start = patch.first + (row * patch.pitch);
    const u32 skew = (origin + static_cast<u32>(start)) % kLanes;
    const u32 aligned = (vector - (row * across)) * kLanes;
    const u32 column = max(aligned, skew) - skew;
    const u32 end = min(aligned + kLanes - skew, patch.columns);
    if (column >= end) continue;
    PerLane<std::decay_t<decltype(value_at(row, column))>, kLanes> values;
#pragma unroll
    for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = value_at(row, min(column + lane, end - 1));
    clamped += to.store(values, start + column, end - column);
  }
  tally_warp(to.clamped, clamped);
}

template <class Value>
__device__ void store_tile(const SampleWriter& to, const Patch& patch, const Value* tile, u32 tile_pitch) {
  store_patch(to, patch, [&](u32 row, u32 column) { return tile[(row * tile_pitch) + column]; });
}

}  // namespace sluice
