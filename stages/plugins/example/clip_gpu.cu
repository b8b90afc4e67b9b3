#include <sluice/kernels/device/grid_gpu.cuh>

#include "clip.hpp"

template void sluice::run_grid_on_gpu(const Queue&, const Grid&, const ClipSamples&);
