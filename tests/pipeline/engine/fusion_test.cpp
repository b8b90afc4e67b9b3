// The fused kernel's own paths: many tiles, a full page, and the resident form.
#include <cmath>

#include "sluice/pipeline/engine/executor.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_cases.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

SLUICE_ON_EVERY_DEVICE(Fusion);

TestStream random_events(u64 rows, u64 columns, u64 frames) {
  Dice dice(rows);
  TestStream events{
      SampleType::uint16, {{"eta", rows}, {"phi", columns, true}}, {{0, std::vector<Real>(rows * columns * frames)}}};
  for (Real& tower : events.segments[0].samples) tower = dice.between(0, 65535);
  return events;
}

std::string sums_then(const std::string& detector) {
  return "[{name: sums, type: window_sum, size: {eta: 5, phi: 5}}, {name: jet, type: " + detector + "}]";
}

TEST_P(Fusion, ManyFramesAndManyTiles) {
  for (const TestStream& events :
       {random_events(78, 64, 300), random_events(700, 1000, 5), random_events(12, 16, 9000)}) {
    for (const char* detector : {"max_find", "max_find, above: 1100000", "local_max, above: 1050000"}) {
      EXPECT_GT(
          run_in_blocks(events, sums_then(detector), {events.frames_in(events.segments[0])}).decision_frames.size(), 0)
          << detector;
    }
  }
}

TEST_P(Fusion, MoreLocalMaximaThanAPageHolds) {
  EXPECT_GT(run_in_blocks(random_events(78, 64, 300), sums_then("local_max"), {300}).decision_frames.size(), 32768);
}

TEST_P(Fusion, MoreRanksThanAThreadsSliceOfAPageHolds) {
  const Result result =
      run_in_blocks(random_events(370, 370, 5), "[{type: max_find, count: 5000}]", {5}, {.run_keys = "threads: 2"});
  EXPECT_EQ(result.decision_frames.size(), 25000);
}

TEST_P(Fusion, ThreadsShareOneLargeFrame) {
  TestStream events = random_events(420, 510, 1);
  const auto expect_candidates = [&](const std::string& stages) {
    for (const char* keys : {"threads: 3", "threads: 3, fuse: false"})
      EXPECT_GT(run_in_blocks(events, stages, {1}, {.run_keys = keys}).decision_frames.size(), 0) << stages;
  };
  EXPECT_EQ(plan_pipeline(events, sums_then("max_find"), {"cpu", 1, "threads: 3"}).kernel_threads(), 3);
  expect_candidates(sums_then("max_find, count: 5"));
  expect_candidates(sums_then("local_max"));

  // Only the later bands of rows have sums that pass.
  std::vector<Real>& towers = events.segments[0].samples;
  std::fill_n(towers.begin(), 200 * 510, 0);
  expect_candidates(sums_then("max_find, above: 60000"));
  events.axes[0].wraps = true;
  expect_candidates(sums_then("local_max, above: 0"));

  // Maxima in a quarter of the cells overflow the second thread's slice of the page, and then the page.
  events.type = SampleType::float32;
  for (size_t row = 140; row < 420; row += 2) {
    for (size_t column = 0; column < 510; column += 2) towers[(row * 510) + column] += 70000;
  }
  for (size_t at = 7; at < towers.size(); at += 30011) towers[at] = NAN;
  expect_candidates("[{type: local_max}]");
  expect_candidates("[{type: window_sum, size: {eta: 19, phi: 35}}, {type: max_find, count: 300}]");
}

TEST_P(Fusion, ResidentKernelGivesTheSameCandidates) {
  for (const char* detector : {"max_find", "local_max, above: 1050000"}) {
    // Blocks of 7 are too large for it, so it is dismissed for them and comes back for the last, of 3.
    EXPECT_GT(run_in_blocks(random_events(78, 64, 38), sums_then(detector), {1, 3, 7},
                            {.run_keys = "wait: resident, slots: 2"})
                  .decision_frames.size(),
              30);
  }
}

TEST_P(Fusion, ResidentKernelLeavesByItselfAndComesBack) {
  const TestStream events = random_events(78, 64, 1);
  const Plan plan = plan_pipeline(events, sums_then("max_find"), {GetParam(), 1, "wait: resident"});
  Ring ring(plan.consumer(), plan.slots, plan.slot_bytes());
  Outbox outbox;
  Control control([](const std::string& /*message*/) {});
  Executor executor(plan, ring, outbox, control);
  for (u64 frame = 0; frame < 2; ++frame) {
    Block& block = ring.acquire();
    block = {.samples = block.slot, .first = frame, .frames = 1, .slot = block.slot};
    ring.commit(block);
    while (executor.counts().processed.get() == frame) executor.step();
    // Freeing a GPU's memory waits for all its kernels, so this would hang on one that stayed.
    plan.consumer().allocate(1);
  }
  EXPECT_EQ(outbox.waiting(), 2);
}

TEST_P(Fusion, EveryWayOfWaitingAndLaunchingAgrees) {
  for (const char* keys :
       {"wait: spin", "wait: sleep", "timing: false", "fuse: false", "fuse: false, graphs: false", "in_flight: 1"}) {
    EXPECT_EQ(run_in_blocks(random_events(20, 24, 40), sums_then("max_find"), {1, 16}, {.run_keys = keys})
                  .decision_frames.size(),
              40)
        << keys;
  }
}

Report report_of(const std::string& stages, const std::string& run_keys = "") {
  return run_pipeline(random_events(20, 24, 2), stages, {.run_keys = run_keys}).report;
}

TEST(FusionRule, FusesUnlessToldNotTo) {
  const Report fused = report_of(sums_then("max_find"));
  EXPECT_THAT(fused.stages[0].fused_with, ElementsAre("jet"));
  EXPECT_THAT(fused.stages[1].fused_with, ElementsAre("sums"));
  EXPECT_EQ(fused.stages[0].latency.max, fused.stages[1].latency.max);
  EXPECT_THAT(report_of(sums_then("max_find"), "fuse: false").stages[0].fused_with, IsEmpty());
}

TEST_P(Fusion, ChainsOfElementwiseStagesGiveTheSameFusedOrNot) {
  const TestStream events = random_events(7, 9, 30);
  for (const char* chain :
       {"{type: pedestal, per: eta, level: [9, 20000, 3, 40000, 5, 6, 70]}, {type: noise_cut, level: 900}",
        "{type: noise_cut, level: 30000}, {type: pedestal, level: 100.1}, {name: again, type: pedestal, level: 0.5}",
        "{type: pedestal, level: 7}, {type: widen, floats: true}, {type: noise_cut, level: 50000.5}",
        "{type: noise_cut, level: 100}, {type: pedestal, level: 30000, dtype: int16}"}) {
    const std::string stages = fmt::format("[{}, {{type: threshold, above: 10000}}]", chain);
    const Result apart = run_in_blocks(events, stages, {1, 7, 30});
    const Report fused = run_pipeline(events, stages, {.device = GetParam()}).report;
    EXPECT_THAT(fused.stages[0].fused_with, testing::SizeIs(1)) << chain;
    EXPECT_GT(apart.decision_frames.size(), 0) << chain;
    EXPECT_EQ(fused.stages[1].figures, apart.report.stages[1].figures) << chain;
  }
}

TEST(FusionRule, StagesWithBudgetsFuseOnlyWhenAsked) {
  const std::string stages =
      "[{name: sums, type: window_sum, size: {eta: 5}, budget: 1ns, on_miss: fail}, {name: jet, type: max_find, "
      "budget: 2ns, on_miss: count}]";
  EXPECT_THAT(report_of(stages).stages[0].fused_with, IsEmpty());
  const Report fused = report_of(stages, "fuse: true");
  EXPECT_EQ(fused.stages[1].latency.budget, 3ns);
  EXPECT_EQ(fused.outcome, Outcome::budget_broken);
  EXPECT_THAT(fused.cause, HasSubstr("stage 'sums+jet'"));
}

TEST(FusionRule, SumsThatOthersReadOrThatSpanTimeStayApart) {
  EXPECT_THAT(
      report_of("[{name: sums, type: window_sum, size: {eta: 5}}, {type: max_find}, {type: local_max, input: sums}]")
          .stages[0]
          .fused_with,
      IsEmpty());
  EXPECT_THAT(report_of("[{type: window_sum, size: {time: 2}}, {type: max_find}]").stages[0].fused_with, IsEmpty());
}

}  // namespace
}  // namespace sluice::test
