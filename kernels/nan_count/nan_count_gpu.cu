#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/nan_count/nan_count.hpp"

namespace sluice {
namespace {

template <class T>
constexpr u32 kCountedByThread = 32 / sizeof(T);

template <class T>
__global__ void count_kernel(const T* samples, u64 count, u64* total) {
  constexpr u32 kLanes = kCountedByThread<T>;
  const u64 first = thread_number() * kLanes;
  if (first >= count) return;
  const auto own = static_cast<u32>(min(count - first, u64{kLanes}));
  const PerLane<T, kLanes> values = load_vector<kLanes>(samples + first, own);
  u32 nans = 0;
#pragma unroll
  for (u32 lane = 0; lane < kLanes; ++lane) nans += lane < own && isnan(values[lane]) ? 1 : 0;
  tally(total, nans);
}

}  // namespace

void count_nans_on_gpu(const Queue& queue, SampleType type, const std::byte* samples, u64 count, u64* total) {
  visit_sample_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>)
      launch(queue, ceil_div(count, kCountedByThread<T>), count_kernel<T>, reinterpret_cast<const T*>(samples), count,
             total);
  });
}

}  // namespace sluice
