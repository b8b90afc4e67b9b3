#include "sluice/kernels/simd.hpp"

#include <hwy/targets.h>

namespace sluice {

std::string simd_target() {
  return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

SimdWidth simd_width() {
  const std::int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return SimdWidth::avx512;
  return (targets & HWY_AVX2) != 0 ? SimdWidth::avx2 : SimdWidth::baseline;
}

}  // namespace sluice
