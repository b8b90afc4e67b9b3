#include <atomic>
#include <cmath>

#include "sluice/kernels/nan_count/nan_count.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/nan_count/nan_count_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
u64 count_in(const T* samples, u64 count) {
  const hn::ScalableTag<T> tag;
  u64 nans = 0;
  u64 at = 0;
  for (; at + hn::Lanes(tag) <= count; at += hn::Lanes(tag)) {
    nans += hn::CountTrue(tag, hn::IsNaN(hn::LoadU(tag, samples + at)));
  }
  for (; at < count; ++at) nans += std::isnan(samples[at]) ? 1 : 0;
  return nans;
}

u64 count_nans_simd(SampleType type, const std::byte* samples, u64 count) {
  return type == SampleType::float32 ? count_in(reinterpret_cast<const float*>(samples), count)
                                     : count_in(reinterpret_cast<const double*>(samples), count);
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(count_nans_simd);

void count_nans_on_cpu(SampleType type, const std::byte* samples, u64 count, u64* total) {
  std::atomic_ref(*total) += HWY_DYNAMIC_DISPATCH(count_nans_simd)(type, samples, count);
}

}  // namespace sluice
#endif
