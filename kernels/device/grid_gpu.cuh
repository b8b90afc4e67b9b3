// Runs an Op over a grid on the GPU.
#pragma once

#include <algorithm>
#include <bit>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

template <class Op>
inline constexpr u32 kGpuLanesOf = 1;
template <class Op>
  requires requires { Op::kGpuLanes; }
inline constexpr u32 kGpuLanesOf<Op> = Op::kGpuLanes;

// A thread block is a tile of the grid, 2^width_bits threads wide.
template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock) grid_kernel(Op op, Grid grid, u32 width_bits, u32 tiles_across) {
  const u64 row = (u64{blockIdx.x / tiles_across} * (kThreadsPerBlock >> width_bits)) + (threadIdx.x >> width_bits);
  const u64 thread = (u64{blockIdx.x % tiles_across} << width_bits) + (threadIdx.x & ((1U << width_bits) - 1));
  constexpr u32 kLanes = kGpuLanesOf<Op>;
  u64 column = thread * kLanes;
  if (row >= grid.rows) return;
  if (column + kLanes <= grid.columns) return op.template run<kLanes>(row, column);
  if constexpr (kLanes > 1) {
#pragma unroll 1
    for (; column < grid.columns; ++column) op.template run<1>(row, column);
  }
}

template <class Op>
void run_grid_on_gpu(const Queue& queue, const Grid& grid, const Op& op) {
  // Where there are rows to spare, a tile takes several, since neighbouring rows often read the same samples.
  const u64 widest = grid.rows >= kThreadsPerBlock / kWarpSize ? kWarpSize : kThreadsPerBlock;
  const u64 threads_across = ceil_div(grid.columns, kGpuLanesOf<Op>);
  const u64 width = std::min(std::bit_ceil(threads_across), widest);
  const u64 tiles_across = ceil_div(threads_across, width);
  launch_shaped(queue, {tiles_across * ceil_div(grid.rows, kThreadsPerBlock / width), kThreadsPerBlock},
                grid_kernel<Op>, op, grid, std::countr_zero(width), static_cast<u32>(tiles_across));
}

}  // namespace sluice
