// Trouble on request, for rehearsing what a run does about it.
#pragma once

#include <thread>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice {

// A failure is a real trap, which spoils the CUDA context as a faulty kernel would.
void make_trouble_on_gpu(const Queue& queue, u64 nanoseconds, bool fails);

// Keeps the queue busy for that long, and then makes it fail if asked to.
inline void make_trouble(const Queue& queue, std::chrono::nanoseconds time, bool fails) {
  if (time.count() == 0 && !fails) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return make_trouble_on_gpu(queue, time.count(), fails);
  }
  std::this_thread::sleep_for(time);
  if (fails) throw std::runtime_error("it failed, as 'fail_at' asked");
}

}  // namespace sluice
