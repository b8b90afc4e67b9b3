#include "sluice/kernels/simd.hpp"

#include <hwy/targets.h>

namespace sluice {

std::string simd_target() {
  return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

}  // namespace sluice
