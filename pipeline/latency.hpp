#pragma once

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

struct LatencySummary {
  u64 blocks = 0;  // or candidates, in a summary of their ages
  Duration p50{};
  Duration p99{};
  Duration p999{};
  Duration max{};
  std::optional<Duration> budget;
  u64 misses = 0;
  Duration total{};
  std::vector<u64> bins;

  // Of the blocks that came after an earlier summary of the same meter. Its `max` is good to a bin.
  [[nodiscard]] LatencySummary since(const LatencySummary& earlier) const;
  // Takes in the blocks of another meter.
  void add(const LatencySummary& other);
  // Good to a bin.
  [[nodiscard]] u64 blocks_within(Duration limit) const;
};

// A histogram of one latency, with bins 1% wide, and the count of its misses.
class LatencyMeter : Immovable {
 public:
  LatencyMeter(std::string subject, const Budget& budget);

  // Returns whether it missed the budget.
  bool record(Duration latency, u64 times = 1);

  // Any thread may read these while the run goes on.
  [[nodiscard]] const std::string& subject() const { return subject_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }
  [[nodiscard]] u64 misses() const { return misses_.get(); }
  [[nodiscard]] std::string describe_last_miss() const;
  [[nodiscard]] LatencySummary summary() const;

 private:
  std::string subject_;
  Budget budget_;
  std::vector<Counter> bins_;
  std::atomic<Duration> max_{};
  Counter total_nanoseconds_;
  Counter misses_;
  std::atomic<Duration> last_miss_{};
};

}  // namespace sluice
