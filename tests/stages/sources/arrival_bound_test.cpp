#include "sluice/stages/sources/arrival_bound.hpp"

#include <gtest/gtest.h>

namespace sluice {
namespace {

Clock::time_point at(int second) {
  return Clock::time_point(std::chrono::seconds(second));
}

TEST(ArrivalBound, ABacklogCountsAsWaitingUpToTheQueuesLength) {
  ArrivalBound arrivals(2, at(10));
  EXPECT_EQ(arrivals.took_one(at(11)), at(10));
  EXPECT_EQ(arrivals.took_one(at(12)), at(10));
  EXPECT_EQ(arrivals.took_one(at(13)), at(11));
  EXPECT_EQ(arrivals.took_one(at(14)), at(12));
  arrivals.was_empty(at(20));
  EXPECT_EQ(arrivals.took_one(at(20)), at(20));
}

}  // namespace
}  // namespace sluice
