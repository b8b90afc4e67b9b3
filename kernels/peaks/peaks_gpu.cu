#include "sluice/kernels/peaks/peaks.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {

template void select_on_gpu(const Queue&, const PeakSearch&, const SearchArea&, std::byte*, const Page&);

}  // namespace sluice
