// Rates and latencies over time, for the page's trend charts.
#pragma once

#include <deque>

#include "sluice/pipeline/control/report.hpp"

namespace sluice {

// What happened between two reports of one run.
struct Interval {
  const Report& before;
  const Report& now;
  double seconds;

  // Of a count that `of` takes from a report. One that is summed from several counters may seem to step back.
  template <class Of>
  [[nodiscard]] double growth(const Of& of) const {
    return std::max(static_cast<double>(of(now)) - static_cast<double>(of(before)), 0.0);
  }
  [[nodiscard]] double frames(u64 FrameCounts::* count) const {
    return growth([&](const Report& report) { return report.frames.*count; });
  }
  [[nodiscard]] double dropped() const {
    return growth([](const Report& report) { return report.frames.dropped(); });
  }
  [[nodiscard]] double candidates() const {
    return growth([](const Report& report) { return report.candidates; });
  }
  [[nodiscard]] double per_second(double count) const { return seconds > 0 ? count / seconds : 0; }
};

// A run's past in steps of one length, of which it keeps a fixed number.
class History {
 public:
  // Counts are summed and levels are the worst, so that no step hides a short spell of trouble.
  struct Step {
    double end = 0;  // in Unix time
    double seconds = 0;
    double offered = 0;
    double dropped = 0;
    double missing = 0;
    double candidates = 0;
    double ring_fill = 0;
    std::optional<Duration> p99;
  };

  History(u64 intervals_per_step, size_t most_steps)
      : intervals_per_step_(intervals_per_step), most_steps_(most_steps) {}

  void add(const Interval& interval, double unix_time) {
    if (intervals_++ % intervals_per_step_ == 0) steps_.emplace_back();
    if (steps_.size() > most_steps_) steps_.pop_front();
    Step& step = steps_.back();
    step.end = unix_time;
    step.seconds += interval.seconds;
    step.offered += interval.frames(&FrameCounts::offered);
    step.dropped += interval.dropped();
    step.missing += interval.frames(&FrameCounts::missing);
    step.candidates += interval.candidates();
    const Report& now = interval.now;
    step.ring_fill =
        std::max(step.ring_fill, static_cast<double>(now.ring_filled) / static_cast<double>(now.ring_slots));
    const LatencySummary latency = now.end_to_end.since(interval.before.end_to_end);
    if (latency.blocks != 0) step.p99 = std::max(step.p99.value_or(Duration{}), latency.p99);
  }

  [[nodiscard]] const std::deque<Step>& steps() const { return steps_; }

 private:
  u64 intervals_per_step_;
  size_t most_steps_;
  u64 intervals_ = 0;
  std::deque<Step> steps_;
};

}  // namespace sluice
