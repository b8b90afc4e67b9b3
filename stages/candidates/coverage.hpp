// Keeps the times at which a veto is high, or blind.
#pragma once

#include <queue>

#include "sluice/pipeline/archive.hpp"

namespace sluice {

// Stretches of time that are added in any order, and asked about in order of time.
class Coverage {
 public:
  void add(u128 first, u128 end) { ahead_.emplace(first, end); }

  // Sums up the stretches that begin by this time. No later question may end before it.
  void advance_to(u128 time) {
    for (; !ahead_.empty() && ahead_.top().first <= time; ahead_.pop()) end_ = std::max(end_, ahead_.top().second);
  }

  bool touches(u128 first, u128 last) {
    advance_to(last);
    return end_ > first;
  }

  // The next time at which a stretch begins or the cover ends, once it has advanced to this one.
  [[nodiscard]] u128 next_edge_after(u128 time) const {
    if (end_ > time) return end_;
    return ahead_.empty() ? ~u128{0} : ahead_.top().first;
  }

  void keep(Archive& state) { state(ahead_, end_); }

 private:
  using Ends = std::pair<u128, u128>;

  std::priority_queue<Ends, std::vector<Ends>, std::greater<>> ahead_;
  u128 end_ = 0;  // the furthest of those that have begun
};

}  // namespace sluice
