#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/peaks/peak_details.hpp"
#include "sluice/kernels/peaks/peaks.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {

template void select_on_gpu(const Queue&, const PeakSearch&, const SearchArea&, std::byte*, const Page&);
template void run_grid_on_gpu(const Queue&, const Grid&, const GatherExtremes&);
template void run_grid_on_gpu(const Queue&, const Grid&, const PeakDetails<PeakTop>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const PeakDetails<PeakSides>&);

}  // namespace sluice
