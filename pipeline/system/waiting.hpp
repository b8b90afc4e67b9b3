// How a thread waits: when it polls and when it sleeps, by the policy of `run.wait`, and how another wakes it.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

enum class Wait : std::uint8_t { adaptive, spin, sleep, resident };
constexpr auto enum_names(Wait /*tag*/) {
  return std::array<std::string_view, 4>{"adaptive", "spin", "sleep", "resident"};
}

constexpr bool never_sleeps(Wait wait) {
  return wait == Wait::spin || wait == Wait::resident;
}

// One stretch of waiting: polling at first, if the policy allows, and then sleeping.
class Backoff {
 public:
  explicit Backoff(Wait wait) : wait_(wait) {}

  // Pauses for a moment and returns true, or returns false once it is time to sleep.
  bool poll_again();
  [[nodiscard]] Duration waited() const { return is_waiting_ ? Clock::now() - since_ : Duration{}; }
  void reset() { is_waiting_ = false; }

 private:
  Wait wait_;
  bool is_waiting_ = false;
  Clock::time_point since_;
};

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
