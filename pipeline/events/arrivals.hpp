// When the source's frames arrived, so that a candidate's age is known however late it is decided.
#pragma once

#include <vector>

#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// A block's first frame, and when it came.
struct Arrival {
  Position first;
  Clock::time_point time;
};

// Holds a bounded number of arrivals, the more sparsely the older they are.
class ArrivalHistory {
 public:
  // In the order of the stream.
  void add(const Arrival& arrival) {
    constexpr size_t kMostArrivals = 16384;
    if (arrivals_.size() >= kMostArrivals) thin();
    arrivals_.push_back(arrival);
  }

  // The arrival of the latest block it holds that began by that frame, so thinning can only overstate an age.
  // A frame before all blocks, as after a resumption, gets the first one's.
  [[nodiscard]] Clock::time_point time_of(const Position& frame) const {
    if (arrivals_.empty()) return Clock::now();
    const size_t next = last_found_ + 1;
    if (frame < arrivals_[last_found_].first || (next < arrivals_.size() && frame >= arrivals_[next].first)) {
      const size_t after = std::ranges::upper_bound(arrivals_, frame, {}, &Arrival::first) - arrivals_.begin();
      last_found_ = saturating_sub(after, 1);
    }
    return arrivals_[last_found_].time;
  }

 private:
  // An arrival goes if the one kept before it overstates no age by a part in 128. What is left grows with the logarithm
  // of the run's length, to under 10,000 in a year.
  void thin() {
    constexpr i64 kParts = 128;
    const Clock::time_point now = arrivals_.back().time;
    size_t kept = 0;
    for (size_t index = 1; index + 1 < arrivals_.size(); ++index) {
      const Clock::time_point next = arrivals_[index + 1].time;
      if (next - arrivals_[kept].time > (now - next) / kParts) arrivals_[++kept] = arrivals_[index];
    }
    arrivals_.erase(arrivals_.begin() + static_cast<i64>(kept) + 1, arrivals_.end() - 1);
    last_found_ = 0;
  }

  std::vector<Arrival> arrivals_;
  mutable size_t last_found_ = 0;  // neighbouring candidates are mostly of one block
};

}  // namespace sluice
