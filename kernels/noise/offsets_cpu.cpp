#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/noise/offset_steps.hpp"
#include "sluice/kernels/noise/pieces_cpu.hpp"
#include "sluice/kernels/noise/stretches_cpu.hpp"

namespace sluice {

template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumBetweenCuts<std::int32_t>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumBetweenCuts<i64>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumBetweenCuts<i128>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumBetweenCuts<double>&);
template void join_on_cpu(Crew&, const Join<TileMeans<std::int32_t>>&);
template void join_on_cpu(Crew&, const Join<TileMeans<i64>>&);
template void join_on_cpu(Crew&, const Join<TileMeans<i128>>&);
template void join_on_cpu(Crew&, const Join<TileMeans<double>>&);
template void run_grid_on_cpu(Crew&, const Grid&, const MedianOfEarlier<std::int32_t>&);
template void run_grid_on_cpu(Crew&, const Grid&, const MedianOfEarlier<i64>&);
template void run_grid_on_cpu(Crew&, const Grid&, const MedianOfEarlier<i128>&);
template void run_grid_on_cpu(Crew&, const Grid&, const MedianOfEarlier<double>&);
template void run_stretches_on_cpu(Crew&, const StretchPass&, const SubtractOffsets<std::int32_t>&);
template void run_stretches_on_cpu(Crew&, const StretchPass&, const SubtractOffsets<i64>&);
template void run_stretches_on_cpu(Crew&, const StretchPass&, const SubtractOffsets<i128>&);
template void run_stretches_on_cpu(Crew&, const StretchPass&, const SubtractOffsets<double>&);

}  // namespace sluice
