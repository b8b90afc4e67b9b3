#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/window_sum/sum_passes.hpp"

namespace sluice {
namespace {

template <class T, class Sum>
__global__ void widen_kernel(const T* from, Sum* to, u64 count) {
  const u64 at = thread_number();
  if (at < count) to[at] = static_cast<Sum>(+from[at]);
}

// One thread for each output. Index is 32 bits wide wherever it can be: 64-bit division costs more than the sum.
template <class Sum, class Index>
__global__ void add_kernel(SumPass<Sum> pass) {
  const auto to_plane = static_cast<Index>(pass.to_length * pass.inner);
  const auto from_plane = static_cast<Index>(pass.from_length * pass.inner);
  const auto step = static_cast<Index>(pass.step * pass.inner);
  if (thread_number() >= pass.outer * to_plane) return;
  const auto at = static_cast<Index>(thread_number());
  const Sum* plane = pass.from + (at / to_plane * from_plane);

  Index source = (at % to_plane) + static_cast<Index>(pass.offset * pass.inner);
  const auto next_term = [&] {
    if (source >= from_plane) source -= from_plane;
    const Sum term = plane[source];
    source += step;
    return term;
  };
  Sum sum = pass.adds_to_result ? pass.to[at] + next_term() : next_term();
  for (u32 term = 1; term < static_cast<u32>(pass.terms); ++term) sum += next_term();
  pass.to[at] = sum;
}

__global__ void narrow_kernel(const u128* from, u64* to, u64 count, bool is_signed, u32* overflow) {
  const u64 at = thread_number();
  if (at >= count) return;
  if (!fits_64_bits(from[at], is_signed)) *overflow = 1;
  to[at] = static_cast<u64>(from[at]);
}

struct GpuBackend {
  const Queue& queue;

  template <class T, class Sum>
  void widen(const T* from, Sum* to, u64 count) const {
    launch(queue, count, widen_kernel<T, Sum>, from, to, count);
  }

  template <class Sum>
  void add(const SumPass<Sum>& pass) const {
    const bool small = pass.outer * pass.from_length * pass.inner <= INT32_MAX;
    launch(queue, pass.outer * pass.to_length * pass.inner, small ? add_kernel<Sum, u32> : add_kernel<Sum, u64>, pass);
  }

  void narrow(const u128* from, u64* to, u64 count, bool is_signed, u32* overflow) const {
    launch(queue, count, narrow_kernel, from, to, count, is_signed, overflow);
  }
};

}  // namespace

void window_sum_on_gpu(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers) {
  run_sum_passes(sum, buffers, GpuBackend{queue});
}

}  // namespace sluice
