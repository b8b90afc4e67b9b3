#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/drift/drift_paths.hpp"
#include "sluice/kernels/select/select_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const SpanToRows&);
template void run_grid_on_cpu(Crew&, const Grid&, const PickBestDrift&);
template void select_on_cpu(const DriftHits&, const SearchArea&, const Page&);

}  // namespace sluice
