#include "sluice/kernels/select/select_cpu.hpp"
#include "sluice/kernels/threshold/threshold.hpp"

namespace sluice {

template void select_on_cpu(const PackedThresholdSearch&, const SearchArea&, const Page&);
template void select_on_cpu(const ThresholdSearch&, const SearchArea&, const Page&);

}  // namespace sluice
