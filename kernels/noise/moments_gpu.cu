#include "sluice/kernels/noise/clipped_moments.hpp"
#include "sluice/kernels/noise/pieces_gpu.cuh"

namespace sluice {

template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const SumPlainly<float>&);
template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const SumPlainly<double>&);
template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const SumInZones<float>&);
template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const SumInZones<double>&);
template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const EstimateNoise<float>&);
template void sum_pieces_on_gpu(const Queue&, const PieceInput&, const EstimateNoise<double>&);
template void join_on_gpu(const Queue&, const Join<PlainResults>&);
template void join_on_gpu(const Queue&, const Join<RefineEstimates<float>>&);
template void join_on_gpu(const Queue&, const Join<RefineEstimates<double>>&);

}  // namespace sluice
