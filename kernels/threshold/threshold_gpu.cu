#include "sluice/kernels/select/select_gpu.cuh"
#include "sluice/kernels/threshold/threshold.hpp"

namespace sluice {

template void select_on_gpu(const Queue&, const PackedThresholdSearch&, const SearchArea&, std::byte*, const Page&);
template void select_on_gpu(const Queue&, const ThresholdSearch&, const SearchArea&, std::byte*, const Page&);

}  // namespace sluice
