// Runs an Op over a grid on the GPU.
#pragma once

#include <algorithm>
#include <bit>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// A thread block is a tile of the grid, 2^width_bits columns wide.
template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock) grid_kernel(Op op, Grid grid, u32 width_bits, u32 tiles_across) {
  const u64 row = (u64{blockIdx.x / tiles_across} * (kThreadsPerBlock >> width_bits)) + (threadIdx.x >> width_bits);
  const u64 column = (u64{blockIdx.x % tiles_across} << width_bits) + (threadIdx.x & ((1U << width_bits) - 1));
  if (row < grid.rows && column < grid.columns) op.template run<1>(row, column);
}

template <class Op>
void run_grid_on_gpu(const Queue& queue, const Grid& grid, const Op& op) {
  // Where there are rows to spare, a tile takes several, since neighbouring rows often read the same samples.
  const u64 widest = grid.rows >= kThreadsPerBlock / kWarpSize ? kWarpSize : kThreadsPerBlock;
  const u64 width = std::min(std::bit_ceil(grid.columns), widest);
  const u64 tiles_across = ceil_div(grid.columns, width);
  launch_shaped(queue, {tiles_across * ceil_div(grid.rows, kThreadsPerBlock / width), kThreadsPerBlock},
                grid_kernel<Op>, op, grid, std::countr_zero(width), static_cast<u32>(tiles_across));
}

}  // namespace sluice
