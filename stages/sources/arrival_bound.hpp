// Estimates how long a message waited in a queue, so that its latency includes that time.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

// A queue that does not say when a message came still bounds it: the message came after the queue was last empty,
// and after the one a whole queue ahead of it was taken. That is tight under a backlog, which is when it matters.
class ArrivalBound {
 public:
  ArrivalBound(u64 queue_length, Clock::time_point start) : taken_at_(queue_length), empty_at_(start) {}

  void was_empty(Clock::time_point now) { empty_at_ = now; }
  // Returns the earliest that the message can have come.
  Clock::time_point took_one(Clock::time_point now) {
    return std::max(empty_at_, std::exchange(taken_at_[taken_++ % taken_at_.size()], now));
  }

 private:
  std::vector<Clock::time_point> taken_at_;
  Clock::time_point empty_at_;
  u64 taken_ = 0;
};

}  // namespace sluice
