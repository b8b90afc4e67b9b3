#include "sluice/kernels/dedisperse/turn.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const SpectraToRows&);
template void run_grid_on_cpu(Crew&, const Grid&, const RowsToFrames&);

}  // namespace sluice
