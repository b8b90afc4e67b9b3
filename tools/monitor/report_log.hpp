// What a run's reports have said, from the last few seconds to the last month. For any thread.
#pragma once

#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/monitor/health.hpp"

namespace sluice {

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

class ReportLog {
 public:
  static constexpr std::chrono::seconds kPeriod{1};

  explicit ReportLog(const Run& run) : run_(run), entries_{{Clock::now(), run.report()}} {}

  // Takes a report of the run. Call it once in each kPeriod.
  void record() {
    const std::scoped_lock lock(mutex_);
    Entry now{Clock::now(), run_.report()};
    const double unix_time = seconds_in(std::chrono::system_clock::now().time_since_epoch());
    for (auto& [name, history] : histories_) history.add(between(entries_.back(), now), unix_time);
    if (has_moved(now.report)) moved_ = now.time;
    entries_.push_back(std::move(now));
    if (entries_.size() > kRecentPeriods + 1) entries_.pop_front();
  }

  // The last few seconds, up to this moment.
  [[nodiscard]] std::pair<Interval, Health> recent() const {
    const std::scoped_lock lock(mutex_);
    const Entry now{Clock::now(), run_.report()};
    const Interval interval = between(entries_.front(), now);
    const std::optional<double> pace = run_.plan().source_info.frames_per_second;
    const double period = pace ? 1 / *pace : now.report.frame_seconds.value_or(0);
    return {interval, judge_health(interval, has_moved(now.report) ? 0 : seconds_in(now.time - moved_), period)};
  }

  // The history of this name as JSON, if there is one.
  [[nodiscard]] std::optional<std::string> history(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = histories_.find(name);
    return found == histories_.end() ? std::nullopt : std::optional(nlohmann::json(found->second.steps).dump());
  }

 private:
  static constexpr size_t kRecentPeriods = 10;

  struct Entry {
    Clock::time_point time;
    Report report;
  };

  static Interval between(const Entry& before, const Entry& now) {
    return {before.report, now.report, seconds_in(now.time - before.time)};
  }

  // Time spent starting or paused does not count towards a stall.
  [[nodiscard]] bool has_moved(const Report& now) const {
    const Report& last = entries_.back().report;
    return now.frames.processed != last.frames.processed || last.state != RunState::running;
  }

  const Run& run_;
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
  Clock::time_point moved_ = Clock::now();
  std::map<std::string, History> histories_{{"minutes", {1, 600}}, {"day", {120, 720}}, {"month", {3600, 720}}};
};

}  // namespace sluice
