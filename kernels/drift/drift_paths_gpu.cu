#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/drift/drift_paths.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const SpanToRows&);
template void run_grid_on_gpu(const Queue&, const Grid&, const PickBestDrift&);
template void select_on_gpu(const Queue&, const DriftHits&, const SearchArea&, std::byte*, const Page&);

}  // namespace sluice
