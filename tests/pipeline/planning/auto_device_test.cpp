#include "sluice/pipeline/control/auto_device.hpp"
#include "sluice/config/load.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

const std::vector<Trial> kTrials{{Form::cpu, 1e6, 3us}, {Form::hybrid, 5e6, 12us}, {Form::gpu, 5.1e6, 13us}};

TEST(AutoDevice, AFileGoesToTheFastestUnlessItsLeadIsNoise) {
  const Decision decision = decide(kTrials, {});
  EXPECT_EQ(decision.form, Form::hybrid);
  EXPECT_EQ(decision.reason, "auto: the fastest; measured cpu 1 Mframes/s, hybrid 5 Mframes/s, gpu 5.1 Mframes/s");
}

TEST(AutoDevice, AKnownRateGoesToThePromptestThatKeepsUp) {
  EXPECT_EQ(decide(kTrials, {true, 1e3}).form, Form::cpu);
  EXPECT_EQ(decide(kTrials, {true, 9e5}).form, Form::hybrid);
  EXPECT_EQ(decide(kTrials, {true, 1e9}).form, Form::hybrid);
}

TEST(AutoDevice, AnUnknownRateGoesToTheFastestWithinTheBudget) {
  EXPECT_EQ(decide(kTrials, {true, {}, 200us}).form, Form::hybrid);
  EXPECT_EQ(decide(kTrials, {true, {}, 10us}).form, Form::cpu);
  EXPECT_EQ(decide(kTrials, {true, {}, 1us}).form, Form::cpu);
}

std::pair<Plan, int> plan_counting_gpu_starts(const std::string& source_keys) {
  int starts = 0;
  const std::string pipeline =
      "{source: {type: simulate, shape: [40, 40], " + source_keys + "}, stages: [{type: max_find, above: 9}]}";
  Plan plan = make_plan(parse_pipeline(pipeline, "test.yaml"), {.find_gpu = [&] {
                          ++starts;
                          return GpuSearch{open_cpu()};
                        }});
  return {std::move(plan), starts};
}

struct FullGpu final : Device {
  [[nodiscard]] std::string name() const override { return "full"; }
  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] u64 free_bytes() const override { return kUnbounded; }
  Memory allocate(u64 /*bytes*/) override { throw std::runtime_error("out of memory"); }
  Memory allocate_shared(u64 bytes) override { return allocate(bytes); }
  std::unique_ptr<Queue> make_queue() override { return nullptr; }
  std::unique_ptr<Event> make_event() override { return nullptr; }
};

TEST(AutoDevice, AGpuThatFailsItsTrialLeavesTheCpu) {
  const Plan plan =
      make_plan(parse_pipeline("{source: {type: simulate}, stages: [{type: threshold, above: 9}]}", "test.yaml"),
                {.find_gpu = [] { return GpuSearch{std::make_shared<FullGpu>()}; }});
  EXPECT_EQ(plan.form, Form::cpu);
  EXPECT_THAT(plan.form_reason, testing::HasSubstr("the gpu trial failed"));
}

TEST(AutoDevice, FftsStayOnTheCpuUnlessCufftWorks) {
  const GpuSearch real = open_gpu();
  // With no real GPU behind it, cuFFT fails just as if it were missing.
  const Plan plan = make_plan(parse_pipeline("{source: {type: simulate}, stages: [{type: spectrum}]}", "test.yaml"),
                              {.find_gpu = [&] { return real.device ? real : GpuSearch{open_cpu()}; }});
  const bool falls_back = kWithCuda && !real.device;
  EXPECT_EQ(plan.form, falls_back ? Form::cpu : Form::gpu);
  EXPECT_THAT(plan.form_reason, testing::HasSubstr(falls_back ? "cuFFT" : "results depend on the device"));
}

TEST(AutoDevice, AShortInputStartsNoGpu) {
  const auto [plan, starts] = plan_counting_gpu_starts("frames: 1000");
  EXPECT_EQ(plan.form, Form::cpu);
  EXPECT_EQ(starts, 0);
}

TEST(AutoDevice, ALiveSourceIsTriedInEveryForm) {
  const auto [plan, starts] = plan_counting_gpu_starts("rate: 10");
  EXPECT_EQ(starts, 1);
  EXPECT_THAT(plan.form_reason, testing::ContainsRegex("measured cpu .*s and .*, hybrid .*, gpu "));
}

}  // namespace
}  // namespace sluice::test
