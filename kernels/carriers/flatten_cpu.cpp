#include "sluice/kernels/carriers/flatten_steps.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const flattening::LoadCells&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::MeasureTiles&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::JoinFrames&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::RunningMedians<flattening::kBandpassTiles>&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::MeasureGains&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::RemoveGains&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::ShapeTiles&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::RemoveBandpass&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::MeasureBlocks&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::RunningMedians<flattening::kLevelBlocks>&);
template void run_grid_on_cpu(Crew&, const Grid&, const flattening::LevelFrames&);

}  // namespace sluice
