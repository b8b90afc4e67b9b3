#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/marks/marks.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const GatherColumn&);
template void run_grid_on_cpu(Crew&, const Grid&, const MarkNanFrames&);

}  // namespace sluice
