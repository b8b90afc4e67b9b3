#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/noise/blank_frames.hpp"
#include "sluice/kernels/noise/clean.hpp"
#include "sluice/kernels/noise/detrend.hpp"
#include "sluice/kernels/noise/dropouts.hpp"
#include "sluice/kernels/noise/standardize.hpp"
#include "sluice/kernels/noise/stretches_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const DrawLines<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DrawLines<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const RunningMedian<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const RunningMedian<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const LeaveOutDropouts&);
template void run_grid_on_gpu(const Queue&, const Grid&, const PoolDeviations&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FindBlankFrames&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DropBlankFrames&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FlagChannels&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const Standardize<float>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const Standardize<double>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const SubtractBaseline<float>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const SubtractBaseline<double>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const DropAndClip<float>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const DropAndClip<double>&);
template void run_stretches_on_gpu(const Queue&, const StretchPass&, const SubtractMeans&);

}  // namespace sluice
