#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/window_sum/halves.hpp"
#include "sluice/kernels/window_sum/sum_job.cuh"
#include "sluice/kernels/window_sum/trapezoid.hpp"

namespace sluice {
namespace {

template <class Sum>
__global__ __launch_bounds__(kSumThreads, kSumBlocksEach) void sum_job_kernel(const __grid_constant__ SumJob job) {
  extern __shared__ uint4 sum_buffers[];
  const GpuTeam<Sum> team(job, sum_buffers);
  for (u64 tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) sum_tile(job, team, tile, team.buffers());
}

}  // namespace

void run_sum_job_on_gpu(const Queue& queue, const SumJob& job) {
  visit_sum_type(job.sum_type,
                 [&]<class Sum>(Sum) { launch_shaped(queue, GpuTeam<Sum>::shape_for(job), sum_job_kernel<Sum>, job); });
}

template void run_grid_on_gpu(const Queue&, const Grid&, const RaiseSamples&);
template void run_grid_on_gpu(const Queue&, const Grid&, const JoinHalves&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ShapeTrapezoid<std::int32_t>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ShapeTrapezoid<i64>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ShapeTrapezoid<double>&);

}  // namespace sluice
