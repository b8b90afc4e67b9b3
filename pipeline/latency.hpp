// Latency budgets, and the histograms that are held against them.
#pragma once

#include <array>
#include <vector>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

enum class OnMiss : std::uint8_t { count, warn, shed, fail };
constexpr auto enum_names(OnMiss /*tag*/) {
  return std::array<std::string_view, 4>{"count", "warn", "shed", "fail"};
}

struct Budget {
  std::optional<Duration> limit;
  OnMiss on_miss = OnMiss::count;
};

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

  // Summarises the blocks since an earlier summary of the same meter. Its `max` is accurate to a bin's width.
  [[nodiscard]] LatencySummary since(const LatencySummary& earlier) const;
  // Takes in the blocks of another meter.
  void add(const LatencySummary& other);
  // Counts the blocks that took no longer than `limit`, to a bin's width.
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
