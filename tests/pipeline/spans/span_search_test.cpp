// How the runtime takes a SpanSearch through its spans, with a toy that adds up one frame in each step.
#include <fmt/format.h>

#include <cstring>
#include <numeric>
#include <set>
#include <thread>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class SpanSum final : public SpanSearch {
 public:
  std::function<void()> after_step = [] {};

  void declare(Parameters& parameters) override { parameters.add("span", span_, ""); }

  Description plan(const StreamInfo& /*input*/, Checker& /*check*/) override {
    return {.fields = {{"value", true},
                       {.name = "part", .choices = {"whole", "head", "tail"}},
                       {"first"},
                       {.name = "own", .is_optional = true},
                       {.name = "share", .is_real = true, .is_optional = true},
                       {.name = "cut", .is_mark = true}},
            .reach = reach_of(span_)};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    return {.piece_bytes = sizeof(double), .least_pieces = kPieces};
  }

  void open(const Window& span) override {
    EXPECT_EQ(span.frames, span_);
    steps_ = 0;
    sum_ = 0;
  }

  [[nodiscard]] bool finished() const override { return steps_ == span_; }
  [[nodiscard]] double share_done() const override { return static_cast<double>(steps_) / static_cast<double>(span_); }

  void start_step(const Work& work, std::span<std::byte> page) override {
    EXPECT_EQ(page.size(), kPieces * sizeof(double));
    // A copy serves in place of a kernel on any device.
    work.queue.copy(page.last(sizeof(double)).data(), work.window.samples + (steps_ * sizeof(double)), sizeof(double));
  }

  void end_step(std::span<const std::byte> page) override {
    double sample = 0;
    std::memcpy(&sample, page.last(sizeof sample).data(), sizeof sample);
    sum_ += sample;
    ++steps_;
    after_step();
  }

  void close(const Window& span, Emitter& out) override {
    const u64 own = span.end - span.begin;
    Number* fields = out.emit(span.begin, 0, span.first + span_ - 1, 0, out.label_of(span.begin));
    fields[0].real = sum_;
    fields[1].integer = own == span_ ? 0 : 1 + static_cast<int>(span.begin != span.first);
    fields[2].integer = span.first;
    fields[3].integer = own == span_ ? -1 : static_cast<i64>(own);
    fields[4].real = finished() ? std::nan("") : share_done();
    fields[5].integer = finished() ? 0 : 1;
    ++closed_;
  }

  void keep_progress(Archive& state) override { state(steps_, sum_); }
  void keep(Archive& state) override { state(closed_); }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return {{"spans", static_cast<double>(closed_)}, {"pieces", kPieces}};
  }
  [[nodiscard]] std::map<std::string, bool> flags() const override {
    return {{"closed_any", closed_ != 0}, {"closed_none", closed_ == 0}};
  }

 private:
  static constexpr u64 kPieces = 193473;  // more than any window has frames

  u64 span_ = 4;
  u64 steps_ = 0;
  double sum_ = 0;
  u64 closed_ = 0;
};

const Registration<SpanSum> kSpanSum("span_sum", "");
constexpr const char* kSpansOfFour = "[{type: span_sum}]";

// Each range is a segment, and each sample is its frame's number.
TestStream counting(const std::vector<std::pair<u64, u64>>& ranges, bool labelled = true) {
  TestStream stream{.labelled = labelled};
  u64 previous_end = 0;
  for (const auto& [first, end] : ranges) {
    Segment& segment = stream.segments.emplace_back(first, std::vector<Real>(end - first), first < previous_end);
    std::iota(segment.samples.begin(), segment.samples.end(), first);
    previous_end = end;
  }
  return stream;
}

// For each candidate: its own first frame, its span's, and the sum.
using SpanRow = std::array<u64, 3>;

std::vector<SpanRow> span_rows(const Result& result) {
  std::vector<SpanRow> rows;
  for (const Row& row : result.rows.at("span_sum"))
    rows.push_back({row.index[0], static_cast<u64>(row.fields.at("first")), static_cast<u64>(row.fields.at("value"))});
  return rows;
}

// Its checkpoint holds all that it was given.
class ResumingSink final : public Sink {
 public:
  explicit ResumingSink(std::string& text) : text_(text) {}

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  void open(const Catalog& catalog, Control& /*control*/) override { lines_ = JsonLines(catalog); }
  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) lines_.append(text_, candidate, batch.fields);
  }
  void finish(u64 /*decided_before*/) override {}
  void keep(Archive& state) override { state(text_); }
  [[nodiscard]] SinkReport report() const override { return {"resuming", ""}; }

 private:
  std::string& text_;
  JsonLines lines_;
};

// A run that can be acted on after any step.
struct SpanJob {
  explicit SpanJob(const TestStream& stream, const test::Setup& setup = {}, const std::string& stages = kSpansOfFour)
      : plan(plan_pipeline(stream, stages, setup)) {
    plan.sinks.push_back(std::make_unique<ResumingSink>(text));
    for (const PlannedStage& stage : plan.stages) {
      if (auto* toy = dynamic_cast<SpanSum*>(stage.span_search)) toy->after_step = [this] { after_step(++steps); };
    }
    hooks.warn = [this](const std::string& message) { warnings.push_back(message); };
  }

  void stop_after(u64 last_step) {
    after_step = [this, last_step](u64 step) {
      if (step == last_step) run->stop();
    };
  }

  Report execute(std::optional<Duration> period = {}, std::string_view saved = {}) {
    run = sluice::Run::prepare(plan, hooks);
    if (period)
      run->keep_checkpoints({*period, [this](std::string_view state) { checkpoints.emplace_back(state); }}, saved);
    return run->execute();
  }

  std::string text;
  std::vector<std::string> warnings;
  std::vector<std::string> checkpoints;
  u64 steps = 0;
  std::function<void(u64)> after_step = [](u64 /*step*/) {};
  Plan plan;
  RunHooks hooks;
  std::unique_ptr<sluice::Run> run;
};

constexpr Duration kNeverDue = std::chrono::hours(1);

SLUICE_ON_EVERY_DEVICE(SpanSearches);

TEST_P(SpanSearches, TakeWholeBatchesAndThenTheLastFrames) {
  const Result result = run_in_blocks(counting({{0, 10}}), kSpansOfFour, {1, 2, 3, 4, 5, 7, 8, 9});
  EXPECT_THAT(span_rows(result), ElementsAre(SpanRow{0, 0, 6}, SpanRow{4, 4, 22}, SpanRow{8, 6, 30}));
  EXPECT_THAT(result.decision_frames, ElementsAre(3, 7, 10));
  EXPECT_EQ(result.report.frames.partly_searched, 0);
}

TEST_P(SpanSearches, TakeAHeadWithTheFramesAfterIt) {
  const Result result = run_in_blocks(counting({{0, 4}, {7, 16}, {18, 23}}), kSpansOfFour, {1, 2, 3, 4, 5, 8});
  EXPECT_THAT(span_rows(result), ElementsAre(SpanRow{0, 0, 6}, SpanRow{7, 7, 34}, SpanRow{8, 8, 38},
                                             SpanRow{12, 12, 54}, SpanRow{18, 18, 78}, SpanRow{20, 19, 82}));
  EXPECT_THAT(result.decision_frames, ElementsAre(3, 11, 11, 15, 23, 23));
}

TEST_P(SpanSearches, TakeASegmentOfOneSpanOnce) {
  const Result result = run_in_blocks(counting({{2, 6}}), kSpansOfFour, {1, 2, 3});
  EXPECT_THAT(span_rows(result), ElementsAre(SpanRow{2, 2, 14}));
}

TEST_P(SpanSearches, LeaveOutShortSegments) {
  const Result result = run_in_blocks(counting({{0, 3}, {6, 9}, {12, 16}, {17, 19}}), kSpansOfFour, {1, 2, 3});
  EXPECT_THAT(span_rows(result), ElementsAre(SpanRow{12, 12, 54}));
  EXPECT_EQ(result.report.frames.partly_searched, 8);
}

TEST_P(SpanSearches, ReadTheRightSamplesWhileLaterBlocksAreInFlight) {
  const TestStream stream = counting({{3, 150}, {161, 300}, {5, 90}});
  for (const u64 span : {1, 7, 32}) {
    const std::string search = fmt::format("{{type: span_sum, span: {}}}", span);
    for (const bool lends : {false, true}) {
      const Result result = run_in_blocks(stream, "[" + search + "]", {1, 5, 7, 33, 64}, {.lends = lends});
      for (const SpanRow& row : span_rows(result)) EXPECT_EQ(row[2], (row[1] * span) + (span * (span - 1) / 2));
    }
    const std::string behind_others = "[{type: window_sum, size: {time: 4}}, {type: integrate, length: 2}, " + search;
    EXPECT_THAT(run_in_blocks(stream, behind_others + "]", {1, 5, 33}).text, Not(IsEmpty()));
  }
}

TEST_P(SpanSearches, MakeAMenuWaitForAHead) {
  const Result result = run_in_blocks(
      counting({{2, 13}}), "[{type: span_sum, publish: false}, {type: menu, lines: {edge: {fields: {own: [-9, 9]}}}}]",
      {1, 2, 3, 4, 6});
  // Frames 4 and 8 have candidates too, which lack the field.
  EXPECT_THAT(times_of(result.rows.at("menu")), ElementsAre(2, 12));
  EXPECT_THAT(result.report.stages[1].figures, IsEmpty());
}

TEST(SpanSearch, FailsOnlyIfNothingWasSearched) {
  SpanJob nothing(counting({{0, 3}, {5, 8}}));
  const Report failed = nothing.execute();
  EXPECT_EQ(failed.frames.partly_searched, 6);
  EXPECT_EQ(failed.outcome, Outcome::bad_input);
  EXPECT_THAT(failed.cause, HasSubstr("'span_sum' searched nothing: it needs 4 frames"));

  SpanJob something(counting({{0, 3}, {5, 9}}));
  EXPECT_EQ(something.execute().frames.partly_searched, 3);
  EXPECT_THAT(something.warnings, IsEmpty());
}

TEST(SpanSearch, AStopCutsItShortBetweenTwoSteps) {
  SpanJob job(counting({{0, 14}}));
  job.stop_after(5);
  const Report report = job.execute();
  EXPECT_EQ(job.steps, 5);
  EXPECT_EQ(job.text,
            R"({"stage":"span_sum","index":{"time":0},"value":6.0,"part":"whole","first":0,"event":1000})"
            "\n"
            R"({"stage":"span_sum","index":{"time":4},"value":4.0,"part":"whole","first":4,"share":0.25,"cut":true,)"
            R"("event":1004})"
            "\n");
  EXPECT_EQ(report.outcome, Outcome::done);
  EXPECT_EQ(report.frames.partly_searched, 10);
  EXPECT_THAT(job.warnings, ElementsAre(HasSubstr("stopped before it had searched its last 10 frames")));
}

TEST(SpanSearch, DrainsALiveSourceThatIsStopped) {
  SpanJob job(counting({{0, 14}}), {.live = true});
  job.stop_after(5);
  EXPECT_EQ(job.execute().frames.partly_searched, 0);
  EXPECT_EQ(job.steps, 16);
  EXPECT_THAT(job.warnings, IsEmpty());
}

// Gives another source's frames, and then throws.
template <class Error>
class EndsInError final : public Source {
 public:
  explicit EndsInError(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  void declare(Parameters& /*parameters*/) override {}
  std::optional<SourceInfo> plan(Checker& check) override { return source_->plan(check); }
  void produce(BlockWriter& writer) override {
    source_->produce(writer);
    writer.idle();
    before_throwing();
    throw Error("it broke");
  }

  std::function<void()> before_throwing = [] {};

 private:
  std::unique_ptr<Source> source_;
};

void wait_until_stopping(const sluice::Run& run) {
  while (run.report().state != RunState::stopping) std::this_thread::yield();
}

TEST(SpanSearch, SearchesInFullWhatCameBeforeBadInput) {
  SpanJob job(counting({{0, 14}}));
  job.plan.source = std::make_unique<EndsInError<InputError>>(std::move(job.plan.source));
  job.after_step = [&](u64 /*step*/) { wait_until_stopping(*job.run); };
  const Report report = job.execute();
  EXPECT_EQ(report.outcome, Outcome::bad_input);
  EXPECT_EQ(report.frames.partly_searched, 0);
  EXPECT_EQ(job.steps, 16);
}

TEST(SpanSearch, AFailureCutsItShortEvenIfTheSourceIsLive) {
  SpanJob job(counting({{0, 14}}), {.live = true});
  std::atomic<bool> has_stepped = false;
  auto source = std::make_unique<EndsInError<std::runtime_error>>(std::move(job.plan.source));
  source->before_throwing = [&] {
    while (!has_stepped) std::this_thread::yield();
  };
  job.plan.source = std::move(source);
  job.after_step = [&](u64 /*step*/) {
    has_stepped = true;
    wait_until_stopping(*job.run);
  };
  EXPECT_EQ(job.execute().frames.partly_searched, 14);
  EXPECT_EQ(job.steps, 1);
  EXPECT_THAT(job.text, HasSubstr(R"("cut":true)"));
}

TEST(SpanSearch, ShowsProgressInsideItsOnlySpan) {
  SpanJob job(counting({{0, 4}}));
  std::atomic<u64> looks = 0;
  std::set<double> shares;
  job.hooks.keep_going = [&](const Progress& progress) {
    shares.insert(Progress{.total_frames = 4, .frames_searched = progress.frames_searched}.share_done());
    ++looks;
    return true;
  };
  // The second look began after the step did.
  job.after_step = [&](u64 /*step*/) {
    for (const u64 enough = looks + 2; looks < enough;) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  job.execute();
  shares.erase(1);
  EXPECT_THAT(shares, ElementsAre(0, 0.25, 0.5, 0.75));
}

TEST_P(SpanSearches, ResumeAfterAStopAtAnyStep) {
  const TestStream stream = counting({{2, 13}, {0, 6}});
  for (const u64 block : {3, 64}) {
    const test::Setup setup{.device = GetParam(), .block = block};
    SpanJob whole(stream, setup);
    whole.execute();
    for (u64 step = 1; step <= whole.steps; ++step) {
      SCOPED_TRACE(fmt::format("after step {} in blocks of {}", step, block));
      SpanJob stopped(stream, setup);
      stopped.stop_after(step);
      stopped.execute(kNeverDue);
      SpanJob resumed(stream, setup);
      const Report report = resumed.execute(kNeverDue, stopped.checkpoints.back());
      EXPECT_EQ(resumed.text, whole.text);
      EXPECT_EQ(resumed.steps, whole.steps - step);
      EXPECT_EQ(report.frames.partly_searched, 0);
      EXPECT_THAT(resumed.warnings, IsEmpty());
    }
  }
}

// A kill leaves any one of the checkpoints. Labels would make them large, and therefore rare.
TEST_P(SpanSearches, ResumeFromEveryCheckpoint) {
  const TestStream stream = counting({{2, 13}, {0, 6}}, /*labelled=*/false);
  const std::string stages = "[{type: span_sum}, {name: other, type: span_sum, input: source, span: 5}]";
  for (const u64 block : {3, 64}) {
    const test::Setup setup{.device = GetParam(), .block = block};
    SpanJob whole(stream, setup, stages);
    // Long enough for a checkpoint of this size to fall due.
    whole.after_step = [](u64 /*step*/) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
    const Report expected = whole.execute(Duration{});
    std::set<u64> steps_left;
    for (const std::string& checkpoint : whole.checkpoints) {
      SpanJob resumed(stream, setup, stages);
      const Report report = resumed.execute(kNeverDue, checkpoint);
      EXPECT_EQ(resumed.text, whole.text);
      EXPECT_EQ(report.stages[0].figures, expected.stages[0].figures);
      steps_left.insert(resumed.steps);
    }
    EXPECT_EQ(steps_left.size(), whole.steps + 1);
  }
}

TEST(SpanSearch, ANewBaseKeepsOnlyTheNotesThatAreStillNeeded) {
  const TestStream stream = counting({{0, 12}}, /*labelled=*/false);
  SpanJob stopped(stream, {.block = 1});
  stopped.stop_after(10);
  stopped.execute(kNeverDue);

  SpanJob resumed(stream, {.block = 1});
  resumed.execute(Duration{}, stopped.checkpoints.back());
  for (const std::string& checkpoint : resumed.checkpoints) {
    SpanJob again(stream, {.block = 1});
    again.execute(kNeverDue, checkpoint);
    EXPECT_LE(again.steps, 2);
    EXPECT_EQ(again.text, resumed.text);
  }
  EXPECT_TRUE(resumed.checkpoints.back().ends_with(std::string(sizeof(u64), '\0'))) << "the count of its notes";
}

TEST(SpanSearch, WritesChoicesAndOptionalFields) {
  const Result result = run_pipeline(series({1, 2, 3, 4, 5}, SampleType::float64, 3), kSpansOfFour, {});
  EXPECT_EQ(result.text, R"({"stage":"span_sum","index":{"time":3},"value":10.0,"part":"head","first":3,"own":1})"
                         "\n"
                         R"({"stage":"span_sum","index":{"time":4},"value":14.0,"part":"whole","first":4})"
                         "\n");
  EXPECT_THAT(result.rows.at("span_sum")[1].fields, testing::SizeIs(3));
}

TEST(SpanSearch, ReportsFlagsAsBooleans) {
  const Report report = run_pipeline(counting({{0, 8}}), kSpansOfFour, {}).report;
  for (const char* entry : {R"("closed_any": true)", R"("closed_none": false)", R"("pieces": 193473.0)"})
    EXPECT_THAT(report.to_json(), HasSubstr(entry));
}

}  // namespace
}  // namespace sluice::test
