#include "sluice/pipeline/events/arrivals.hpp"

#include <gtest/gtest.h>

namespace sluice {
namespace {

Clock::time_point at_tick(u64 tick) {
  return Clock::time_point(Duration(tick));
}

TEST(ArrivalHistory, GivesTheBlockOfAFrameInItsOwnNumbering) {
  ArrivalHistory history;
  history.add({{0, 10}, at_tick(1)});
  history.add({{0, 20}, at_tick(2)});
  history.add({{1, 0}, at_tick(3)});
  EXPECT_EQ(history.time_of({0, 25}), at_tick(2));
  EXPECT_EQ(history.time_of({0, 19}), at_tick(1));
  EXPECT_EQ(history.time_of({1, 15}), at_tick(3));
  EXPECT_EQ(history.time_of({0, 5}), at_tick(1));
}

TEST(ArrivalHistory, NeverUnderstatesAnAgeAndOverstatesItByLittle) {
  constexpr u64 kBlocks = 3'000'000;
  ArrivalHistory history;
  for (u64 block = 0; block < kBlocks; ++block) history.add({{0, block}, at_tick(block)});
  for (u64 age = 1; age <= kBlocks; age += 1 + (age / 7)) {
    const u64 given = (at_tick(kBlocks) - history.time_of({0, kBlocks - age})).count();
    EXPECT_GE(given, age);
    EXPECT_LE(given, age + (age / 100));
  }
}

}  // namespace
}  // namespace sluice
