#include <gmock/gmock.h>

#include "sluice/tools/farm/gpu_binding.hpp"
#include "sluice/tools/farm/range_schedule.hpp"

namespace sluice::farm {
namespace {

using testing::ElementsAre;
using Places = RangeSchedule::Places;

struct Rehearsal {
  double seconds = 0;
  std::vector<u64> frames;  // of each rank
};

// Ranks of these speeds, in frames a second, each ask as soon as they are free.
Rehearsal rehearse(const std::vector<double>& speeds, u64 total, u64 overlap) {
  RangeSchedule schedule({.ranks = speeds.size(), .total = total, .overlap = overlap, .first_frames = 1000});
  Rehearsal outcome{.frames = std::vector<u64>(speeds.size())};
  std::multimap<double, std::pair<u64, u64>> free_at;  // the rank, and the frames that it will have worked through
  for (u64 rank = 0; rank < speeds.size(); ++rank) free_at.insert({0, {rank, 0}});
  u64 next = 0;
  for (; !free_at.empty(); free_at.erase(free_at.begin())) {
    const auto [now, ended] = *free_at.begin();
    const auto [rank, worked] = ended;
    outcome.seconds = now;
    schedule.learn(rank, worked, Duration(static_cast<i64>(1e9 * static_cast<double>(worked) / speeds[rank])), 100);
    const std::optional<Places> range = schedule.next_for(rank);
    if (!range) continue;
    EXPECT_EQ(range->first, next);
    next = range->second;
    const u64 frames = std::min(next, total) - range->first;
    outcome.frames[rank] += frames;
    free_at.insert({now + (static_cast<double>(frames + overlap) / speeds[rank]), {rank, frames + overlap}});
  }
  EXPECT_EQ(next, kUnbounded);
  return outcome;
}

TEST(RangeSchedule, RanksOfDifferentSpeedsAllStayBusy) {
  for (const u64 overlap : {0, 2000}) {
    const Rehearsal outcome = rehearse({2e7, 1e6, 1e6, 5e5}, 450'000'000, overlap);
    EXPECT_LT(outcome.seconds, 20 * 1.02);  // what their speeds add up to
    EXPECT_NEAR(static_cast<double>(outcome.frames[1]), 2e7, 1e6);
  }
}

TEST(RangeSchedule, ASlowRankDoesNotPutOffTheEnd) {
  EXPECT_LT(rehearse({1e7, 1e5}, 200'000'000, 100'000).seconds, 20 * 1.05);
}

TEST(RangeSchedule, FinishedRangesAreLeftOut) {
  RangeSchedule schedule({.total = 100, .fixed_frames = 30}, {{0, 10}, {20, 50}, {90, kUnbounded}});
  std::vector<Places> ranges;
  while (const std::optional<Places> range = schedule.next_for(0)) ranges.push_back(*range);
  EXPECT_THAT(ranges, ElementsAre(Places{10, 20}, Places{50, 80}, Places{80, 90}));
}

TEST(RangeSchedule, WithSeamsItCutsNowhereElse) {
  RangeSchedule schedule({.total = 100, .fixed_frames = 3, .seams = {{40, 45}}});
  std::vector<Places> ranges;
  while (const std::optional<Places> range = schedule.next_for(0)) ranges.push_back(*range);
  EXPECT_THAT(ranges, ElementsAre(Places{0, 40}, Places{40, 45}, Places{45, kUnbounded}));
}

TEST(GpuBinding, ARankSeesOneOfTheGpusThatItWasAllowed) {
  EXPECT_EQ(only_gpu(2, nullptr), "2");
  EXPECT_EQ(only_gpu(0, "3"), "3");
  EXPECT_EQ(only_gpu(1, "5,GPU-8932f937,7"), "GPU-8932f937");
}

}  // namespace
}  // namespace sluice::farm
