#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/nan_count/nan_count.hpp"

namespace sluice {
namespace {

using AtomicCount = unsigned long long;  // the only 64-bit type that atomicAdd takes
constexpr u64 kSamplesPerThread = 8;

template <class T>
__global__ void count_kernel(const T* samples, u64 count, AtomicCount* total) {
  AtomicCount nans = 0;
  for (u64 at = thread_number(); at < count; at += u64{gridDim.x} * kThreadsPerBlock) {
    nans += isnan(samples[at]) ? 1 : 0;
  }
  if (nans != 0) atomicAdd(total, nans);
}

}  // namespace

void count_nans_on_gpu(const Queue& queue, SampleType type, const std::byte* samples, u64 count, u64* total) {
  visit_sample_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      launch(queue, ceil_div(count, kSamplesPerThread), count_kernel<T>, reinterpret_cast<const T*>(samples), count,
             reinterpret_cast<AtomicCount*>(total));
    }
  });
}

}  // namespace sluice
