// Whole runs, with components that fail or change the rate.
#include <future>

#include <numeric>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class FailingSink final : public Sink {
 public:
  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  void open(const Catalog& /*catalog*/, Control& /*control*/) override {}
  void write(const CandidateBatch& batch) override {
    if (++batches_ == 3) throw std::runtime_error("the sink broke");
    written_ += batch.candidates.size();
  }
  void finish(u64 /*decided_before*/) override {}
  [[nodiscard]] SinkReport report() const override { return {"failing", "", written_}; }

 private:
  u64 batches_ = 0;
  u64 written_ = 0;
};

// Keeps every third float64 sample, on the CPU only, and can be told to fail.
class EveryThird final : public Transform {
 public:
  void declare(Parameters& parameters) override { parameters.add("fail_at", fail_at_, ""); }
  Description plan(const StreamInfo& input, Checker& /*check*/) override { return {input, {.stride = 3}}; }
  [[nodiscard]] bool has_form(Form form) const override { return form == Form::cpu; }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    if (work.window.end > fail_at_) throw std::runtime_error("it broke");
    for (u64 frame = 0; frame < work.window.end - work.window.begin; ++frame) {
      reinterpret_cast<double*>(output)[frame] = reinterpret_cast<const double*>(work.window.samples)[3 * frame];
    }
  }

 private:
  u64 fail_at_ = kUnbounded;
};

const Registration<FailingSink> kFailingSink("failing", "");
const Registration<EveryThird> kEveryThird("every_third", "");

Plan plan_endless(const std::string& stages, const std::string& sinks) {
  PipelineSpec spec =
      parse_pipeline("{source: {type: simulate, dtype: float64}, run: {device: cpu, block: 8}, stages: " + stages +
                         ", sinks: " + sinks + "}",
                     "test.yaml");
  return make_plan(std::move(spec));
}

TEST(WholeRun, FailingSinkStopsAnEndlessSourceAndSparesTheOthers) {
  Plan plan = plan_endless("[{type: max_find}]", "[{type: failing}]");
  Result other;
  capture(plan, other);
  const Report report = run_plan(plan);
  EXPECT_EQ(report.outcome, Outcome::failed);
  EXPECT_EQ(report.cause, "the sink broke");
  EXPECT_EQ(report.frames.offered, report.frames.processed + report.frames.abandoned);
  EXPECT_EQ(other.decision_frames.size(), report.frames.processed);
  EXPECT_EQ(report.sinks[0].delivered, 16);
  EXPECT_EQ(report.sinks[0].undelivered.at("sink_failed"), report.candidates - 16);
}

TEST(WholeRun, FailingStageIsNamed) {
  Plan plan = plan_endless("[{type: every_third, fail_at: 100}, {type: max_find}]", "[{type: file, path: /dev/null}]");
  const Report report = run_plan(plan);
  EXPECT_EQ(report.outcome, Outcome::failed);
  EXPECT_EQ(report.cause, "stage 'every_third': it broke");
  EXPECT_EQ(report.frames.processed, 296);
  EXPECT_EQ(report.frames.offered, report.frames.processed + report.frames.abandoned);
}

// Mostly for ThreadSanitizer: every way into a run at once, while its source takes blocks back out of the ring.
TEST(WholeRun, CanBeWatchedAndChangedWhileOverloaded) {
  Plan plan = make_plan(
      parse_pipeline("{source: {type: simulate, baseline: 5, noise: 0, rate: 100 kHz, on_overload: drop_oldest},"
                     "stages: [{type: drill, delay: 50 us}, {type: max_find}], run: {device: cpu, block: 8, slots: 4}}",
                     "test.yaml"));
  plan.sinks.clear();
  const auto run = sluice::Run::prepare(plan);
  auto finished = std::async(std::launch::async, [&] { return run->execute(); });
  const std::vector<std::string> typed{"max_find.above=1"};
  u64 rounds = 0;
  for (; rounds < 20 || run->report().frames.overload == 0; ++rounds) {
    if (const auto preview = run->preview(4, /*at_candidate=*/rounds % 2 == 0, std::chrono::seconds(1))) {
      EXPECT_EQ(*reinterpret_cast<const float*>(preview->samples.data()), 5);
    }
    run->set(typed, [&](Value& document) { apply_settings(document, typed); });
    run->pause();
    run->resume();
  }
  run->stop();
  const Report report = finished.get();
  EXPECT_EQ(report.frames.offered, report.frames.processed + report.frames.overload + report.frames.paused);
  EXPECT_EQ(report.candidates, report.frames.processed);
  EXPECT_EQ(report.changes.size(), 3 * rounds);
  EXPECT_EQ(std::ranges::count_if(report.changes, [](const Change& change) { return change.pipeline != nullptr; }), 1);
}

TEST(WholeRun, StoppingDrainsWhatWasOffered) {
  Plan plan = plan_endless("[{type: threshold, above: -100}]", "[{type: file, path: /dev/null}]");
  Result result;
  capture(plan, result);
  const Report report = run_plan(plan, {.keep_going = [](const Progress& progress) { return progress.frames == 0; }});
  EXPECT_EQ(report.outcome, Outcome::done);
  EXPECT_EQ(report.frames.offered, report.frames.processed);
  ASSERT_EQ(result.rows["threshold"].size(), 1);
  EXPECT_EQ(result.rows["threshold"][0].fields.at("width"), report.frames.offered);
}

// Small blocks fill less than a batch of the outbox, so their candidates are only sorted.
TEST(WholeRun, FloodsComeOutAsFromSmallBlocks) {
  const auto lines_of = [](const std::string& stages, const std::string& block) {
    Plan plan = make_plan(parse_pipeline(
        "{source: {type: simulate, shape: [40], frames: 5000}, sinks: [{type: file, path: /dev/null}], stages: [" +
            stages + "], run: {device: cpu, block: " + block + "}}",
        "test.yaml"));
    Result result;
    capture(plan, result);
    EXPECT_GT(run_plan(plan).candidates, 40000);
    return result.text;
  };
  for (const char* stages : {"{type: threshold, above: 0}",
                             "{type: max_find}, {type: threshold, input: source, above: 1}, "
                             "{type: local_max, input: source, above: 1}"}) {
    EXPECT_TRUE(lines_of(stages, "2400") == lines_of(stages, "50")) << stages;
  }
}

SLUICE_ON_EVERY_DEVICE(Strides);

TEST_P(Strides, EachEdgeHasItsOwnFrameNumbers) {
  std::vector<Real> ramp(20);
  std::iota(ramp.begin(), ramp.end(), 4);
  Result result = run_in_blocks(series(ramp, SampleType::float64, 4),
                                "[{type: window_sum, size: {time: 3}}, {type: every_third}, {name: again, type: "
                                "window_sum, size: {time: 3}}, {type: max_find}]",
                                {1, 2, 5, 7});
  // Sums exist at 5 to 22, so thirds at 2 to 7, so their sums at 3 to 6.
  EXPECT_THAT(times_of(result.rows["max_find"]), ElementsAre(3, 4, 5, 6));
  EXPECT_EQ(result.rows["max_find"][0].fields.at("value"), 3 * (6 + 9 + 12));
  EXPECT_THAT(result.decision_frames, ElementsAre(13, 16, 19, 22));
}

TEST(Planning, BufferSizesAreNotMultipliedIn32Bits) {
  const TestStream wide{SampleType::float32, {{"channel", 65536}}};
  try {
    const Plan plan = plan_pipeline(wide, "[{type: max_find}]", {.block = 16384});
    EXPECT_GE(plan.memory.on(Side::host), u64{8} << 32U);
  } catch (const InputError& error) {
    EXPECT_THAT(error.what(), HasSubstr("need 32 GiB of host memory"));
  }
}

}  // namespace
}  // namespace sluice::test
