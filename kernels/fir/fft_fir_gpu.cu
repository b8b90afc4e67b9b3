#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/fir/fft_fir_steps.hpp"

namespace sluice {

template void run_grid_on_gpu(const Queue&, const Grid&, const GatherStretches<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const GatherStretches<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const MultiplySpectra<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const MultiplySpectra<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterStretches<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ScatterStretches<double>&);

}  // namespace sluice
