// Finds out what holds an overloaded run up.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

// What took the largest share of the time.
struct Bottleneck {
  enum class Kind : std::uint8_t { unknown, stage, sinks, elsewhere };

  Kind kind = Kind::unknown;
  size_t stage = 0;
  double share = 0;
};

// Adds up where the executor's time goes while the ring overflows or blocks are shed. What is slow at other times is
// not to blame.
class BottleneckFinder {
 public:
  BottleneckFinder(size_t stages, u64 slots) : slots_(slots), stages_(stages) {}

  // Call it as each lane is retired, with running totals. Returns whether its stages are to be charged.
  bool enter(u64 times_full, Clock::time_point arrival, Clock::time_point now, Duration time_stalled) {
    // The blocks that filled the ring have yet to come through.
    if (std::exchange(times_full_, times_full) != times_full) lanes_left_ = slots_;
    const Duration spent = now - std::max(std::exchange(last_retired_, now), arrival);
    const Duration stalled = time_stalled - std::exchange(time_stalled_, time_stalled);
    if (lanes_left_ == 0) return false;
    --lanes_left_;
    all_ += spent.count();
    sinks_ += stalled.count();
    return true;
  }
  void charge(size_t stage, Duration time) { stages_[stage] += time.count(); }

  // For any thread.
  [[nodiscard]] Bottleneck worst() const {
    Bottleneck worst{Bottleneck::Kind::sinks};
    u64 most = sinks_.get();
    u64 explained = most;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      const u64 time = stages_[stage].get();
      explained += time;
      if (time > std::exchange(most, std::max(most, time))) worst = {Bottleneck::Kind::stage, stage};
    }
    const u64 all = std::max(all_.get(), explained);  // stages on different devices overlap
    if (all == 0) return {};
    if (all - explained > most) worst = {Bottleneck::Kind::elsewhere};
    worst.share = static_cast<double>(std::max(most, all - explained)) / static_cast<double>(all);
    return worst;
  }

 private:
  u64 slots_;
  u64 times_full_ = 0;
  u64 lanes_left_ = 0;
  Clock::time_point last_retired_ = Clock::now();
  Duration time_stalled_{};
  // In nanoseconds.
  Counter all_;
  Counter sinks_;
  std::vector<Counter> stages_;
};

}  // namespace sluice
