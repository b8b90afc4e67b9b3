#include "sluice/kernels/bin_points/bin_points.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const AddPoints&);
template void run_grid_on_gpu(const Queue&, const Grid&, const TakeSums&);

}  // namespace sluice
