#include "sluice/pipeline/system/waiting.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

namespace sluice {
namespace {

// About what sleeping and being woken costs several times over, and long enough for a small block on a GPU.
constexpr Duration kAdaptivePolling = std::chrono::microseconds(100);

}  // namespace

bool Backoff::poll_again() {
  if (!is_waiting_) since_ = Clock::now();
  is_waiting_ = true;
  if (never_sleeps(wait_)) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    return true;
  }
  if (wait_ == Wait::sleep || waited() > kAdaptivePolling) return false;
  std::this_thread::yield();  // on a shared core, what we wait for may need it
  return true;
}

// A bare futex, because std::atomic::wait has no timeout.
void Doorbell::ring() {
  if ((state_.fetch_add(2 * kSleeping) & kSleeping) != 0)
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

void Doorbell::sleep(u32 armed, Duration timeout) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(timeout);
  const timespec relative{seconds.count(), (timeout - seconds).count()};
  syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, armed, &relative, nullptr, 0);
}

}  // namespace sluice
