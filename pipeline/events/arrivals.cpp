#include "sluice/pipeline/events/arrivals.hpp"

#include <algorithm>

namespace sluice {

// When it is full, every other arrival of the older half goes.
void ArrivalHistory::add(const Arrival& arrival) {
  constexpr size_t kMostArrivals = 16384;
  if (arrivals_.size() == kMostArrivals) {
    constexpr size_t kThinned = kMostArrivals / 2;
    for (size_t kept = 0; kept < kThinned / 2; ++kept) arrivals_[kept] = arrivals_[2 * kept];
    arrivals_.erase(arrivals_.begin() + (kThinned / 2), arrivals_.begin() + kThinned);
    last_found_ = 0;
  }
  arrivals_.push_back(arrival);
}

Clock::time_point ArrivalHistory::time_of(const Position& frame) const {
  if (arrivals_.empty()) return Clock::now();
  const size_t next = last_found_ + 1;
  if (frame < arrivals_[last_found_].first || (next < arrivals_.size() && frame >= arrivals_[next].first)) {
    const size_t after = std::ranges::upper_bound(arrivals_, frame, {}, &Arrival::first) - arrivals_.begin();
    last_found_ = saturating_sub(after, 1);
  }
  return arrivals_[last_found_].time;
}

}  // namespace sluice
