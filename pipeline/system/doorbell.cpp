#include "sluice/pipeline/system/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace sluice {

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
