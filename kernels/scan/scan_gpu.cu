#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/scan/cylinders.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const ClearCounts&);
template void run_grid_on_gpu(const Queue&, const Grid&, const DropCases&);
template void run_grid_on_gpu(const Queue&, const Grid&, const HalveCases&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumLaterBins&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FindBestZones&);
template void run_grid_on_gpu(const Queue&, const Grid&, const RaiseMaxima&);

}  // namespace sluice
