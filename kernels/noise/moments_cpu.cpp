#include "sluice/kernels/noise/clipped_moments.hpp"
#include "sluice/kernels/noise/pieces_cpu.hpp"

namespace sluice {

template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumPlainly<float>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumPlainly<double>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumInZones<float>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const SumInZones<double>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const EstimateNoise<float>&);
template void sum_pieces_on_cpu(Crew&, const PieceInput&, const EstimateNoise<double>&);
template void join_on_cpu(Crew&, const Join<PlainResults>&);
template void join_on_cpu(Crew&, const Join<RefineEstimates<float>>&);
template void join_on_cpu(Crew&, const Join<RefineEstimates<double>>&);

}  // namespace sluice
