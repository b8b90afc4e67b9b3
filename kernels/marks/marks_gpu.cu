#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/marks/marks.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const GatherColumn&);
template void run_grid_on_gpu(const Queue&, const Grid&, const MarkNanFrames&);

}  // namespace sluice
