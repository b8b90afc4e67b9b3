#include "sluice/kernels/local_max/local_max.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {

template void select_on_gpu(const Queue&, const LocalMaxSearch&, const SearchArea&, std::byte*, const Page&);

}  // namespace sluice
