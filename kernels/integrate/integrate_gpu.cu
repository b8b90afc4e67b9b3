#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/integrate/groups.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const AddGroups<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const AddGroups<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<double>&);

}  // namespace sluice
