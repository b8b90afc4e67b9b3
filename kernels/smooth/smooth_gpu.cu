#include <cub/warp/warp_scan.cuh>

#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/smooth/smooth_steps.hpp"

namespace sluice {
namespace {

// A whole warp writes the sum of the values before each of them, and gets the total.
template <class ValueAt>
__device__ double write_prefixes(u64 count, double* to, const ValueAt& value_at) {
  __shared__ cub::WarpScan<double>::TempStorage spare[kThreadsPerBlock / kWarpSize];
  double total = 0;
#pragma unroll 4
  for (u64 first = 0; first < count; first += kWarpSize) {
    const u64 index = first + (threadIdx.x % kWarpSize);
    double before = 0;
    double sum = 0;
    cub::WarpScan<double>(spare[threadIdx.x / kWarpSize])
        .ExclusiveScan(index < count ? value_at(index) : 0, before, 0.0, std::plus<>(), sum);
    if (index < count) to[index] = total + before;
    total += sum;
  }
  return total;
}

// A warp takes a group, and leaves its total for sum_power_groups.
template <class Real>
__global__ void __launch_bounds__(kThreadsPerBlock) sum_powers_in_groups(SumPowers<Real> job) {
  const PowerPrefixes& prefixes = job.prefixes;
  const u64 group = thread_number() / kWarpSize;
  const u64 row = group / prefixes.groups;
  if (row >= job.rows) return;
  const u64 first = (group % prefixes.groups) << prefixes.group_bits;
  const double total = write_prefixes(u64{1} << prefixes.group_bits, prefixes.in_group + (group << prefixes.group_bits),
                                      [&](u64 bin) { return job.power(row, first + bin); });
  if (threadIdx.x % kWarpSize == 0) prefixes.before_group[group] = total;
}

// A warp takes a row.
__global__ void __launch_bounds__(kThreadsPerBlock) sum_power_groups(PowerPrefixes prefixes, u64 rows) {
  const u64 row = thread_number() / kWarpSize;
  if (row >= rows) return;
  double* totals = prefixes.before_group + (row * prefixes.groups);
  write_prefixes(prefixes.groups, totals, [&](u64 group) { return totals[group]; });
}

}  // namespace

template <class Real>
void sum_powers_on_gpu(const Queue& queue, const SumPowers<Real>& job) {
  launch(queue, job.rows * job.prefixes.groups * kWarpSize, sum_powers_in_groups<Real>, job);
  launch(queue, job.rows * kWarpSize, sum_power_groups, job.prefixes, job.rows);
}

template void sum_powers_on_gpu(const Queue&, const SumPowers<float>&);
template void sum_powers_on_gpu(const Queue&, const SumPowers<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const GatherChunks<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const GatherChunks<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DivideByBaseline<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DivideByBaseline<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterChunks<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterChunks<double>&);

}  // namespace sluice
