// Runs real pipelines on streams held in memory.
#pragma once

#include <gmock/gmock.h>

#include "sluice/pipeline/control/run.hpp"
#include "tests/reference/data.hpp"

namespace sluice::test {

// "cpu", "gpu", "hybrid", or "stand_in": the hybrid plan with a second CPU device in the GPU's place, which
// exercises transfers and blocks in flight on any machine.
using DeviceName = std::string;

struct Setup {
  DeviceName device = "cpu";
  u64 block = 1 << 16;
  std::string run_keys;  // more of them, as YAML: "budget: 1ms, on_miss: shed"
  bool live = false;
  bool lends = false;  // from the device's own memory where `on_device`, else from shared memory
  bool on_device = false;
};

struct Result {
  std::map<std::string, Rows> rows;  // by stage, in output order
  std::vector<u64> decision_frames;
  std::string text;  // as a file would hold it
  Report report;
};

// `stages` is a YAML list. The plan has no sinks.
Plan plan_pipeline(const TestStream& stream, const std::string& stages, const Setup& setup);
// Adds a sink that records into `result`.
void capture(Plan& plan, Result& result);
Result run_pipeline(const TestStream& stream, const std::string& stages, const Setup& setup);

// Skips where there is no GPU, or fails if SLUICE_REQUIRE_GPU is set.
class OnEveryDevice : public testing::TestWithParam<DeviceName> {
 protected:
  void SetUp() override;

  // Checks that each of these block sizes gives the bytes that one CPU thread gives, unfused and in one block.
  // Returns that result.
  static Result run_in_blocks(const TestStream& stream, const std::string& stages, const std::vector<u64>& blocks,
                              test::Setup setup = {});
  // The same for all block sizes up to the stream's length. The stage must be the last, and unnamed.
  static Rows detect(const TestStream& stream, const std::string& stage);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared
#define SLUICE_ON_EVERY_DEVICE(Suite)                                                    \
  using Suite = OnEveryDevice;                                                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "stand_in", "gpu", "hybrid"), \
                           [](const auto& tested) { return tested.param; })
// NOLINTEND(bugprone-macro-parentheses)

// The time index of each.
std::vector<u64> times_of(const Rows& rows);

}  // namespace sluice::test
