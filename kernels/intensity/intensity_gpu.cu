#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/intensity/intensity.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const TotalPower<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const TotalPower<double>&);

}  // namespace sluice
