// The executor stepped by hand, so that budgets and shedding are tested without racing a clock.
#include "sluice/pipeline/engine/executor.hpp"

#include <cstring>

#include "tests/support/allocations.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

struct Bench {
  static constexpr u64 kBlock = 16;

  explicit Bench(const std::string& stages, Setup setup = {})
      : plan((setup.block = kBlock, plan_pipeline({.type = SampleType::uint8, .labelled = true}, stages, setup))) {}

  // Its samples go 0, 9, 0, 9, ...
  void offer(Duration age = {}, bool behind = false) {
    Block& block = ring.acquire();
    for (u64 at = 0; at < kBlock; ++at) block.slot[at] = std::byte(at % 2 * 9);
    block.samples = block.slot;
    block.first = std::exchange(next_frame, next_frame + kBlock);
    block.frames = kBlock;
    block.arrival = Clock::now() - age;
    block.behind = behind;
    block.labels.resize(kBlock);
    ring.commit(block);
  }

  void settle() {
    while (executor.step()) {
    }
  }

  [[nodiscard]] std::vector<u64> blocks_processed_shed_abandoned() const {
    const ExecutorCounts& counts = executor.counts();
    return {counts.processed.get() / kBlock, counts.shed.get() / kBlock, counts.abandoned.get() / kBlock};
  }

  Plan plan;
  Ring ring{plan.consumer(), plan.slots, plan.slot_bytes()};
  Outbox outbox;
  Control control{[](const std::string& /*message*/) {}};
  Executor executor{plan, ring, outbox, control};
  u64 next_frame = 0;
};

constexpr const char* kDetector = "[{type: threshold, above: 5}]";

TEST(Executor, ShedsWaitingBlocksUntilItIsWithinBudget) {
  Bench bench(kDetector, {.run_keys = "budget: 3600 s, on_miss: shed", .live = true});
  for (int late = 0; late < 4; ++late) bench.offer(2h);
  bench.offer();
  bench.settle();
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(2, 3, 0));
  EXPECT_EQ(bench.executor.counts().gaps.get(), 1);

  for (int prompt = 0; prompt < 3; ++prompt) bench.offer();
  bench.settle();
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(5, 3, 0));
  EXPECT_EQ(bench.executor.meters().back().misses(), 1);
}

TEST(Executor, ShedsABacklogThatIsStillInTheSource) {
  Bench bench(kDetector, {.run_keys = "budget: 3600 s, on_miss: shed", .live = true});
  for (int late = 0; late < 3; ++late) {
    bench.offer(2h, /*behind=*/true);
    bench.settle();
  }
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(1, 2, 0));
}

TEST(Executor, AStageShedsByItsOwnBudget) {
  Bench bench("[{type: threshold, above: 5, budget: 1ns, on_miss: shed}]", {.live = true});
  for (int block = 0; block < 5; ++block) bench.offer();
  bench.settle();
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(2, 3, 0));
}

TEST(Executor, NeverShedsAFileThatIsNotPaced) {
  Bench bench(kDetector, {.run_keys = "budget: 1ns, on_miss: shed"});
  for (int block = 0; block < 5; ++block) bench.offer();
  bench.settle();
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(5, 0, 0));
  EXPECT_EQ(bench.executor.meters().back().misses(), 5);
}

TEST(Executor, CountAndWarnLoseNothing) {
  for (const std::string action : {"count", "warn"}) {
    Bench bench(kDetector, {.run_keys = "budget: 3600 s, on_miss: " + action, .live = true});
    for (int block = 0; block < 5; ++block) bench.offer(block < 3 ? 2h : 0h);
    bench.settle();
    EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(5, 0, 0));
    EXPECT_EQ(bench.executor.meters().back().misses(), 3);
  }
}

TEST(Executor, FailStopsAndAccountsForWhatWaited) {
  Bench bench(kDetector, {.run_keys = "budget: 3600 s, on_miss: fail", .live = true});
  for (int block = 0; block < 4; ++block) bench.offer(block == 1 ? 2h : 0h);
  bench.settle();
  EXPECT_THAT(bench.blocks_processed_shed_abandoned(), ElementsAre(2, 0, 2));
  EXPECT_EQ(bench.control.outcome(), Outcome::budget_broken);
  EXPECT_THAT(bench.control.cause(), HasSubstr("end to end took 7200 s, over its budget of 3600 s"));
}

TEST(Executor, AllocatesNothingFromRingToHandOver) {
  for (const char* device : {"cpu", "stand_in"}) {
    Bench bench(
        "[{type: window_sum, size: {time: 3}}, {type: peaks, distance: 3, wlen: 5, top: 2, span: 7},"
        " {type: threshold, input: source, above: 5}, {type: max_find, input: source, span: 5, count: 2}]",
        {device});
    size_t allocations = 0;
    for (int block = 0; block < 50; ++block) {
      if (block == 20) bench.next_frame += 5;
      bench.offer();
      const size_t before = allocations_so_far();
      bench.settle();
      allocations += allocations_so_far() - before;
    }
    EXPECT_EQ(allocations, 0);
    EXPECT_EQ(bench.outbox.waiting(), 51);
  }
}

TEST(LatencyMeter, PercentilesAreAtMostOnePercentHigh) {
  LatencyMeter meter("it", {900us});
  for (int count = 1; count <= 1000; ++count) meter.record(count * 1us);
  const LatencySummary summary = meter.summary();
  for (const auto& [found, truth] : {std::pair(summary.p50, 500us), {summary.p99, 990us}, {summary.p999, 999us}}) {
    EXPECT_GE(found, truth);
    EXPECT_LE(found, truth * 1.0101);
  }
  EXPECT_EQ(summary.max, 1000us);
  EXPECT_EQ(summary.misses, 100);
}

}  // namespace
}  // namespace sluice::test
