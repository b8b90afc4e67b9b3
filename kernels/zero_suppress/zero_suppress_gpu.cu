#include "sluice/kernels/select/select_gpu.cuh"
#include "sluice/kernels/zero_suppress/zero_suppress.hpp"

namespace sluice {

template void select_on_gpu(const Queue&, const ZeroSuppressSearch&, const SearchArea&, std::byte*, const Page&);

}  // namespace sluice
