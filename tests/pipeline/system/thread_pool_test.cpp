#include "sluice/pipeline/system/thread_pool.hpp"

#include <sched.h>

#include <latch>

#include "sluice/pipeline/system/machine.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

TEST(ThreadPool, DoesEachPartOnce) {
  for (const Wait wait : {Wait::adaptive, Wait::sleep}) {
    ThreadPool pool(4, wait);
    std::vector<int> visits(7);
    for (int round = 0; round < 3000; ++round) pool.for_each(visits.size(), [&](u64 part) { ++visits[part]; });
    EXPECT_THAT(visits, testing::Each(3000));
  }
}

TEST(ThreadPool, PassesOnAFailureAndCarriesOn) {
  ThreadPool pool(3, Wait::sleep);
  EXPECT_THROW(pool.for_each(9,
                             [](u64 part) {
                               if (part % 2 == 1) throw std::runtime_error("odd");
                             }),
               std::runtime_error);
  EXPECT_NO_THROW(pool.for_each(9, [](u64 /*part*/) {}));
}

TEST(ThreadPool, HelpersRunSideBySideOnTheirCores) {
  const std::vector<u64> cores(2, sched_getcpu());
  ThreadPool pool(3, Wait::sleep, cores);
  std::latch all_here(3);
  std::atomic<int> pinned = 0;
  const std::thread::id caller = std::this_thread::get_id();
  pool.for_each(3, [&](u64 /*part*/) {
    all_here.arrive_and_wait();
    if (std::this_thread::get_id() != caller && usable_cores() == 1 && may_run_on(cores[0])) ++pinned;
  });
  EXPECT_EQ(pinned, 2);
}

}  // namespace
}  // namespace sluice::test
