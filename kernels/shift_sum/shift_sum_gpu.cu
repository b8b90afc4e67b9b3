#include <array>

#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/shift_sum/shift_sum.hpp"
#include "sluice/kernels/shift_sum/track_sums.hpp"

namespace sluice {
namespace {

constexpr u32 kRowsPerBlock = kThreadsPerBlock / kWarpSize;
constexpr u32 kColumnsPerThread = LevelSums::kStrip / kWarpSize;

// A warp sums one strip of one row. The rows of a block read nearly the same samples, and share them through L1.
__global__ void __launch_bounds__(kThreadsPerBlock) sum_strips(LevelSums sums, u32 strips) {
  if (sums.wanted != nullptr && *sums.wanted == 0) return;
  const u64 index = (u64{blockIdx.x / strips} * kRowsPerBlock) + (threadIdx.x / kWarpSize);
  if (index >= sums.row_count) return;
  const RowSum row = sums.rows[index];
  const u64 left = blockIdx.x % strips * LevelSums::kStrip;
  if (left >= sums.columns + row.extra_columns) return;

  const u64 column = left + (threadIdx.x % kWarpSize);
  std::array<float, kColumnsPerThread> totals{};
#pragma unroll 4
  for (u32 term = 0; term < row.terms; ++term) {
    const float* from = sums.input + __ldg(sums.terms + row.first_term + term) + column;
    for (u32 part = 0; part < kColumnsPerThread; ++part) totals[part] += __ldg(from + (part * kWarpSize));
  }
  for (u32 part = 0; part < kColumnsPerThread; ++part)
    sums.output[row.output + column + (part * kWarpSize)] = totals[part];
}

}  // namespace

void sum_level_on_gpu(const Queue& queue, const LevelSums& sums) {
  const u64 strips = ceil_div(sums.columns + sums.most_extra_columns, LevelSums::kStrip);
  launch_shaped(queue, {strips * ceil_div(sums.row_count, kRowsPerBlock), kThreadsPerBlock}, sum_strips, sums,
                static_cast<u32>(strips));
}

template void run_grid_on_gpu(const Queue&, const Grid&, const ForgetHoles&);

}  // namespace sluice
