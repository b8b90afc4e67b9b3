#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/noise/blank_frames.hpp"
#include "sluice/kernels/noise/clean.hpp"
#include "sluice/kernels/noise/moment_passes.hpp"
#include "sluice/kernels/noise/running_median.hpp"
#include "sluice/kernels/noise/standardize.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const GuessMoments&);
template void run_grid_on_cpu(Crew&, const Grid&, const SumChunks&);
template void run_grid_on_cpu(Crew&, const Grid&, const JoinChunks&);
template void run_grid_on_cpu(Crew&, const Grid&, const Standardize<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Standardize<double>&);
template void run_grid_on_cpu(Crew&, const Grid&, const RunningMedian&);
template void run_grid_on_cpu(Crew&, const Grid&, const PoolDeviations&);
template void run_grid_on_cpu(Crew&, const Grid&, const FindBlankFrames&);
template void run_grid_on_cpu(Crew&, const Grid&, const DropBlankFrames&);
template void run_grid_on_cpu(Crew&, const Grid&, const FlagChannels&);
template void run_grid_on_cpu(Crew&, const Grid&, const DropAndClip&);
template void run_grid_on_cpu(Crew&, const Grid&, const SubtractMeans&);

}  // namespace sluice
