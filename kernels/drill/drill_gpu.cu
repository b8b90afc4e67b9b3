#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/drill/drill.hpp"

namespace sluice {
namespace {

__global__ void trouble_kernel(u64 nanoseconds, bool fails) {
  for (const u64 start = device_nanoseconds(); device_nanoseconds() - start < nanoseconds;) __nanosleep(1000);
  if (fails) __trap();
}

}  // namespace

void copy_with_trouble_on_gpu(const Queue& queue, const TroubledCopy& copy) {
  queue.copy(copy.to, copy.from, copy.bytes);
  launch_shaped(queue, {1, 1}, trouble_kernel, static_cast<u64>(copy.delay.count()), copy.fails);
}

}  // namespace sluice
