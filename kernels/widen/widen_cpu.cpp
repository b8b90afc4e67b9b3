#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/widen/widen.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<std::uint8_t>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const ScaleRows&);
template void run_grid_on_cpu(Crew&, const Grid&, const ToReal<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const ToReal<double>&);
template void run_grid_on_cpu(Crew&, const Grid&, const FillWithNans<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const FillWithNans<double>&);

}  // namespace sluice
