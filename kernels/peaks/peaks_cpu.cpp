#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/peaks/peak_details.hpp"
#include "sluice/kernels/peaks/peaks.hpp"
#include "sluice/kernels/select/select_cpu.hpp"

namespace sluice {

template void select_on_cpu(const PeakSearch&, const SearchArea&, const Page&);
template void run_grid_on_cpu(Crew&, const Grid&, const GatherExtremes&);
template void run_grid_on_cpu(Crew&, const Grid&, const PeakDetails<PeakTop>&);
template void run_grid_on_cpu(Crew&, const Grid&, const PeakDetails<PeakSides>&);

}  // namespace sluice
