#include "sluice/kernels/select/select_cpu.hpp"
#include "sluice/kernels/zero_suppress/zero_suppress.hpp"

namespace sluice {

template void select_on_cpu(const ZeroSuppressSearch&, const SearchArea&, const Page&);

}  // namespace sluice
