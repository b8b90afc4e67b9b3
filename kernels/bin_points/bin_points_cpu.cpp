#include "sluice/kernels/bin_points/bin_points.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const AddPoints&);
template void run_grid_on_cpu(Crew&, const Grid&, const TakeSums&);

}  // namespace sluice
