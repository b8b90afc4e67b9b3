#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/noise/clean.hpp"
#include "sluice/kernels/noise/moment_passes.hpp"
#include "sluice/kernels/noise/standardize.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const GuessMoments&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumChunks&);
template void run_grid_on_gpu(const Queue&, const Grid&, const JoinChunks&);
template void run_grid_on_gpu(const Queue&, const Grid&, const Standardize&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FlagChannels&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DropAndClip&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SubtractMeans&);

}  // namespace sluice
