// Wakes a sleeping thread without a lock.
#pragma once

#include <atomic>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

// Lets one thread sleep until another has news, without either taking a lock.
class Doorbell {
 public:
  // Call it after publishing the news. It makes a system call only if the other thread sleeps.
  void ring();

  // Returns when `ready()`, on a ring, or after `timeout`, whichever is first.
  template <class Ready>
  void wait(Duration timeout, const Ready& ready) {
    const u32 armed = state_.fetch_or(kSleeping) | kSleeping;
    if (!ready()) sleep(armed, timeout);
    state_.fetch_and(~kSleeping);
  }

 private:
  static constexpr u32 kSleeping = 1;  // the other bits count rings

  void sleep(u32 armed, Duration timeout);

  std::atomic<u32> state_ = 0;
};

}  // namespace sluice
