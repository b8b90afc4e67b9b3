#include "sluice/kernels/dedisperse/turn.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const SpectraToRows&);
template void run_grid_on_gpu(const Queue&, const Grid&, const RowsToFrames&);

}  // namespace sluice
