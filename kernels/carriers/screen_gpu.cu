#include "sluice/kernels/carriers/screen_steps.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const screening::CountCells&);
template void run_grid_on_gpu(const Queue&, const Grid&, const screening::DoubleWidth<1>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const screening::DoubleWidth<2>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const screening::SumParts&);
template void run_grid_on_gpu(const Queue&, const Grid&, const screening::ClearSeeds&);
template void run_grid_on_gpu(const Queue&, const Grid&, const screening::KeepBestPaths&);

}  // namespace sluice
