#include "sluice/kernels/peaks/peaks.hpp"
#include "sluice/kernels/select/select_cpu.hpp"

namespace sluice {

template void select_on_cpu(const PeakSearch&, const SearchArea&, const Page&);

}  // namespace sluice
