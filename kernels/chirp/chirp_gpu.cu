#include "sluice/kernels/chirp/autocorrelations.hpp"
#include "sluice/kernels/chirp/dechirp.hpp"
#include "sluice/kernels/chirp/gaussian_fits.hpp"
#include "sluice/kernels/chirp/spikes.hpp"
#include "sluice/kernels/chirp/triplets.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const CopyWords&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SplitSeries&);
template void run_grid_on_gpu(const Queue&, const Grid&, const Dechirp&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SquareBins&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumTiles&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumStrands<BinPowers>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const JudgeStrongest<BinPowers>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const UnzipBins&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumStrands<LagPowers>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const JudgeStrongest<LagPowers>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SumSpectra&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FindFirstGaussian&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FitGaussians&);
template void run_grid_on_gpu(const Queue&, const Grid&, const SummariseSegments&);
template void run_grid_on_gpu(const Queue&, const Grid&, const FindTriplets&);

}  // namespace sluice
