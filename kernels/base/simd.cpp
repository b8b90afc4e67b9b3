#include "sluice/kernels/base/simd.hpp"

#include <hwy/targets.h>

namespace sluice {

std::string simd_target() {
  static const char* const name = hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
  return name;
}

// Asking the processor takes microseconds in a virtual machine, so it is asked again only if Highway's choice changes.
SimdWidth simd_width() {
  thread_local size_t known_choice = SIZE_MAX;
  thread_local SimdWidth width = SimdWidth::baseline;
  hwy::ChosenTarget& choice = hwy::GetChosenTarget();
  if (choice.GetIndex() == known_choice) return width;
  const std::int64_t targets = hwy::SupportedTargets();
  choice.Update(targets);
  known_choice = choice.GetIndex();
  width = (targets & HWY_AVX2) != 0 ? SimdWidth::avx2 : SimdWidth::baseline;
  if ((targets & HWY_AVX3) != 0) width = SimdWidth::avx512;
  return width;
}

}  // namespace sluice
