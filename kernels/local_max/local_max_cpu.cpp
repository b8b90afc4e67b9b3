#include "sluice/kernels/local_max/local_max.hpp"
#include "sluice/kernels/select/select_cpu.hpp"

namespace sluice {

template void select_on_cpu(const LocalMaxSearch&, const SearchArea&, const Page&);

}  // namespace sluice
