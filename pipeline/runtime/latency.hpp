#pragma once

#include <memory>

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/runtime/counter.hpp"

namespace sluice {

struct LatencySummary {
  u64 blocks = 0;
  Duration p50{};
  Duration p99{};
  Duration p999{};
  Duration max{};
  std::optional<Duration> budget;
  u64 misses = 0;
};

// A histogram of one latency, with bins 1% wide, and the count of its misses.
class LatencyMeter : Immovable {
 public:
  LatencyMeter(std::string subject, const Budget& budget);
  ~LatencyMeter();

  // Returns whether it missed the budget.
  bool record(Duration latency);

  // Any thread may read these four while the run goes on.
  [[nodiscard]] const std::string& subject() const { return subject_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }
  [[nodiscard]] u64 misses() const { return misses_.get(); }
  [[nodiscard]] std::string describe_last_miss() const;

  [[nodiscard]] LatencySummary summary() const;

 private:
  struct Histogram;

  [[nodiscard]] Duration percentile(double fraction) const;

  std::string subject_;
  Budget budget_;
  std::unique_ptr<Histogram> histogram_;
  u64 blocks_ = 0;
  Duration max_{};
  Counter misses_;
  std::atomic<Duration> last_miss_{};
};

}  // namespace sluice
