// Rates and latencies over time, for the page's trend charts.
#pragma once

#include <cmath>
#include <deque>

#include "sluice/pipeline/control/report.hpp"

namespace sluice {

// What happened between two reports of one run.
struct Interval {
  Report before;
  Report now;
  double seconds;

  // Of a count that `of` takes from a report. One that is summed from several counters may seem to step back.
  template <class Of>
  [[nodiscard]] double growth(const Of& of) const {
    return std::max(static_cast<double>(of(now)) - static_cast<double>(of(before)), 0.0);
  }
  [[nodiscard]] double frames(u64 FrameCounts::* count) const {
    return growth([&](const Report& report) { return report.frames.*count; });
  }
};

// A run's past in steps of one length, of which it keeps a fixed number.
struct History {
  u64 intervals_per_step;
  size_t most_steps;
  u64 intervals = 0;
  std::deque<std::map<std::string, double>> steps{};  // as the page reads them

  // Counts are summed and levels are the worst, so that no step hides a short spell of trouble.
  void add(const Interval& interval, double unix_time) {
    if (intervals++ % intervals_per_step == 0) steps.push_back({{"p99", NAN}});
    if (steps.size() > most_steps) steps.pop_front();
    auto& step = steps.back();
    step["end"] = unix_time;
    step["seconds"] += interval.seconds;
    step["offered"] += interval.frames(&FrameCounts::offered);
    step["dropped"] += interval.growth([](const Report& report) { return report.frames.dropped(); });
    step["missing"] += interval.frames(&FrameCounts::missing);
    step["candidates"] += interval.growth([](const Report& report) { return report.candidates; });
    const Report& now = interval.now;
    step["ring_fill"] =
        std::max(step["ring_fill"], static_cast<double>(now.ring_filled) / static_cast<double>(now.ring_slots));
    const LatencySummary latency = now.end_to_end.since(interval.before.end_to_end);
    if (latency.blocks != 0) step["p99"] = std::fmax(step["p99"], seconds_in(latency.p99));
  }
};

}  // namespace sluice
