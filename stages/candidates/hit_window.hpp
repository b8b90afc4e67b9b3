// The hits of a coincidence on their way: in order of time, and then in the window that the earliest opens.
#pragma once

#include <queue>

#include "sluice/pipeline/combiner.hpp"
#include "sluice/stages/candidates/coverage.hpp"

namespace sluice {

struct TimedHit {
  u128 time;    // with its channel's delay. Within records the frame is the upper half, so no window spans two.
  u64 channel;  // counted on through the positions of `per`
  u64 frame;
  u64 position;  // in its record
  bool near_gap;
  Pulses pulses{};

  bool operator>(const TimedHit& other) const { return std::tie(time, channel) > std::tie(other.time, other.channel); }
  void keep(Archive& state) {
    state(time, channel, frame, position, near_gap);
    state.keep_added(pulses);
  }
};

// A queue that reuses its memory, where std::deque would allocate for every few hits.
template <class Item>
class Fifo {
 public:
  [[nodiscard]] std::span<Item> items() { return std::span(items_).subspan(first_); }
  [[nodiscard]] std::span<const Item> items() const { return std::span(items_).subspan(first_); }
  [[nodiscard]] bool empty() const { return first_ == items_.size(); }
  [[nodiscard]] const Item& front() const { return items_[first_]; }
  [[nodiscard]] const Item& back() const { return items_.back(); }

  void push(const Item& item) { items_.push_back(item); }
  void pop() {
    if (2 * ++first_ >= items_.size()) forget_popped();
  }

  void keep(Archive& state) {
    forget_popped();
    state(items_);
  }

 private:
  void forget_popped() {
    items_.erase(items_.begin(), items_.begin() + static_cast<i64>(first_));
    first_ = 0;
  }

  std::vector<Item> items_;
  size_t first_ = 0;
};

// Most hits come in order, and pass the heap by.
class HitOrder {
 public:
  void add(const TimedHit& hit) { !ordered_.empty() && ordered_.back() > hit ? others_.push(hit) : ordered_.push(hit); }

  template <class Take>
  void release_before(u128 limit, const Take& take) {
    const auto release_others = [&](const TimedHit& until) {
      for (; !others_.empty() && until > others_.top(); others_.pop()) take(others_.top());
    };
    for (; !ordered_.empty() && ordered_.front().time < limit; ordered_.pop()) {
      release_others(ordered_.front());
      take(ordered_.front());
    }
    release_others({.time = limit, .channel = 0});
  }

  // For `take`: true only if it is sure that no hit after this one, up to that time, lies on these channels.
  [[nodiscard]] bool has_none_until(u128 time, u64 first_channel, u64 channels) const {
    constexpr size_t kMostLooks = 16;
    const std::span<const TimedHit> hits = ordered_.items();
    for (size_t next = 1; others_.empty() && next < std::min(hits.size(), kMostLooks); ++next) {
      if (hits[next].time > time) return true;
      if (hits[next].channel - first_channel < channels) break;
    }
    return false;
  }

  void keep(Archive& state) {
    for (; !ordered_.empty(); ordered_.pop()) others_.push(ordered_.front());
    state(others_);
  }

 private:
  Fifo<TimedHit> ordered_;
  std::priority_queue<TimedHit, std::vector<TimedHit>, std::greater<>> others_;
};

// One position of `per`.
struct HitWindow {
  Fifo<TimedHit> hits;
  u64 size = 0;      // the first of those, which are in the window
  u64 channels = 0;  // that they lie on
  Coverage veto_times;

  void keep(Archive& state) { state(hits, size, channels, veto_times); }
};

}  // namespace sluice
