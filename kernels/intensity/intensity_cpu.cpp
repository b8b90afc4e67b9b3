#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/intensity/intensity.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const TotalPower<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const TotalPower<double>&);

}  // namespace sluice
