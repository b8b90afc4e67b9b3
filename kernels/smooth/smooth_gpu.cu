#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/smooth/smooth_steps.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const GatherChunks<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const GatherChunks<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumPowersInGroups<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumPowersInGroups<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DivideByBaseline<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DivideByBaseline<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterChunks<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterChunks<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumPowerGroups&);

}  // namespace sluice
