#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/filter/offsets.hpp"

namespace sluice {

// NOLINTBEGIN(bugprone-macro-parentheses): its argument is a type
#define SLUICE_FILTERS_IN(Value)                                                                     \
  template void run_grid_on_gpu(const Queue&, const Grid&, const EachLane<SumTile<Value>>&);         \
  template void run_grid_on_gpu(const Queue&, const Grid&, const EachLane<MeanOfTiles<Value>>&);     \
  template void run_grid_on_gpu(const Queue&, const Grid&, const EachLane<MedianOfEarlier<Value>>&); \
  template void run_grid_on_gpu(const Queue&, const Grid&, const SubtractOffsets<Value>&);
// NOLINTEND(bugprone-macro-parentheses)

SLUICE_FILTERS_IN(std::int32_t)
SLUICE_FILTERS_IN(i64)
SLUICE_FILTERS_IN(i128)
SLUICE_FILTERS_IN(double)

}  // namespace sluice
