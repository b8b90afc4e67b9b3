// A copy with trouble on request, for rehearsing what a run does about it.
#pragma once

#include <cstring>
#include <thread>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice {

struct TroubledCopy {
  std::byte* to;
  const std::byte* from;
  u64 bytes;
  std::chrono::nanoseconds delay;
  bool fails;
};

// A failure is a real trap, which spoils the CUDA context as a faulty kernel would.
void copy_with_trouble_on_gpu(const Queue& queue, const TroubledCopy& copy);

inline void copy_with_trouble(const Queue& queue, const TroubledCopy& copy) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return copy_with_trouble_on_gpu(queue, copy);
  }
  std::memcpy(copy.to, copy.from, copy.bytes);
  std::this_thread::sleep_for(copy.delay);
  if (copy.fails) throw std::runtime_error("it failed, as 'fail_at' asked");
}

}  // namespace sluice
