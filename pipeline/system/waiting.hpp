// The policies of `run.wait`: when a thread polls, and when it sleeps.
#pragma once

#include <array>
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

}  // namespace sluice
