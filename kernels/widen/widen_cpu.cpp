#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/widen/widen.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<std::uint8_t, 1>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<std::uint16_t, 1>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<u32, 1>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<u64, 1>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<u64, 2>&);
template void run_grid_on_cpu(Crew&, const Grid&, const Unpack<u64, 4>&);
template void run_grid_on_cpu(Crew&, const Grid&, const ScaleRows&);
template void run_grid_on_cpu(Crew&, const Grid&, const FillWithNans<float>&);
template void run_grid_on_cpu(Crew&, const Grid&, const FillWithNans<double>&);

}  // namespace sluice
