#include "sluice/kernels/boxcar/ladder.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const FillLowestRung&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClimbRung&);
template void run_grid_on_gpu(const Queue&, const Grid&, const PickBestBoxcar&);

}  // namespace sluice
