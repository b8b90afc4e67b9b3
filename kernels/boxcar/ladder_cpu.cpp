#include "sluice/kernels/boxcar/ladder.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const FillLowestRung&);
template void run_grid_on_cpu(Crew&, const Grid&, const ClimbRung&);
template void run_grid_on_cpu(Crew&, const Grid&, const PickBestBoxcar&);

}  // namespace sluice
