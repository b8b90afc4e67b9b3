#include "sluice/pipeline/ring.hpp"

#include <cstring>
#include <thread>

#include "sluice/pipeline/block_writer.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

TEST(Ring, CarriesEveryBlockInOrderBetweenThreads) {
  constexpr u64 kBlocks = 50000;
  Ring ring(*open_cpu(), 3, sizeof(u64));
  const std::jthread producer([&] {
    for (u64 number = 0; number < kBlocks; ++number) {
      Block& block = ring.acquire();
      std::memcpy(block.slot, &number, sizeof number);
      ring.commit(block);
    }
    ring.close();
  });
  u64 received = 0;
  u64 out_of_order = 0;
  while (!ring.finished()) {
    ring.wait(1h);  // so that a lost wake-up hangs, and is noticed
    while (Block* block = ring.take()) {
      out_of_order += std::memcmp(block->slot, &received, sizeof received) == 0 ? 0 : 1;
      ++received;
      ring.release(*block);
    }
  }
  EXPECT_EQ(received, kBlocks);
  EXPECT_EQ(out_of_order, 0);
}

class Writer : public testing::Test {
 protected:
  void write(u64 frames, Duration age = {}) {
    writer.room();
    writer.wrote(frames, Clock::now() - age);
  }

  std::pair<u64, u64> take() {
    Block* block = ring.take();
    if (block == nullptr) return {};
    ring.release(*block);
    return {block->first, block->frames};
  }

  using Extent = std::pair<u64, u64>;
  Ring ring{*open_cpu(), 4, 10};
  Control control{[](const std::string& /*message*/) {}};
  SourceCounts counts;
  BlockWriter writer{ring, {.frame_bytes = 1, .block_frames = 10, .linger = 1h}, control, counts};
};

TEST_F(Writer, PartialBlockLeavesWhenTheSourceRunsDry) {
  write(3);
  EXPECT_EQ(ring.waiting(), 0);
  writer.idle();
  EXPECT_EQ(take(), Extent(0, 3));
}

TEST_F(Writer, PartialBlockLeavesWhenItHasLingeredLongEnough) {
  write(2, 2h);
  EXPECT_EQ(take(), Extent(0, 2));
}

TEST_F(Writer, FramesGatherWhileTheExecutorIsBusy) {
  write(10);
  write(1, 2h);
  const Duration patience_while_holding = writer.idle();
  write(2);
  EXPECT_EQ(take(), Extent(0, 10));
  EXPECT_GT(writer.idle(), patience_while_holding);
  EXPECT_EQ(take(), Extent(10, 3));
}

TEST_F(Writer, JumpsAreMissingOnlyOnceTheStreamHasBegun) {
  writer.skip_to(100);
  write(2);
  writer.skip_to(107);
  write(10);
  EXPECT_EQ(take(), Extent(100, 2));
  EXPECT_EQ(take(), Extent(107, 10));
  EXPECT_EQ(counts.missing.get(), 5);
  EXPECT_EQ(counts.offered.get(), 12);
}

}  // namespace
}  // namespace sluice::test
