// Small inputs with known answers, each at every block size. Most are faults seen in other trigger programs.
#include <cmath>

#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

SLUICE_ON_EVERY_DEVICE(EdgeCase);

Row run_at(u64 index, Real value, Real start, Real width, Real area) {
  return {{index}, {{"value", value}, {"start", start}, {"width", width}, {"area", area}}};
}

TEST_P(EdgeCase, RunsNarrowerThanMinWidthAreLeftOut) {
  const auto data = series({100, 120, 130, 120, 90, 100, 140, 150, 100, 120, 130, 120, 140, 120}, SampleType::int16);
  EXPECT_THAT(detect(data, "{type: threshold, above: 105, min_width: 3}"),
              ElementsAre(run_at(2, 130, 1, 3, 370), run_at(12, 140, 9, 5, 630)));
}

TEST_P(EdgeCase, PeakOpenAtABlockEdgeIsKept) {
  const auto data = series({0, 1, 3, 8, 6, 2, 0, 0});
  EXPECT_THAT(detect(data, "{type: threshold, above: 5}"), ElementsAre(run_at(3, 8, 3, 2, 14)));
  EXPECT_THAT(detect(data, "{type: peaks, height: 5}"), ElementsAre(Row{{3}, {{"value", 8}}}));
}

TEST_P(EdgeCase, LastBlockIsSearched) {
  std::vector<Real> samples(19, 0);
  samples[17] = 9;
  for (const char* stage : {"{type: threshold, above: 5}", "{type: peaks, height: 5}", "{type: max_find, above: 5}"}) {
    EXPECT_THAT(times_of(detect(series(samples), stage)), ElementsAre(17)) << stage;
    EXPECT_THAT(times_of(detect(series({0, 0, 9, 0}), stage)), ElementsAre(2)) << stage;
  }
}

TEST_P(EdgeCase, FlatTopIsOnePeak) {
  EXPECT_THAT(times_of(detect(series({1, 2, 7, 7, 7, 7, 3, 1}), "{type: peaks}")), ElementsAre(3));
  EXPECT_THAT(times_of(detect(series({1, 4, 4, 6, 2}), "{type: peaks}")), ElementsAre(3));
}

TEST_P(EdgeCase, EarliestOfEqualsWins) {
  EXPECT_THAT(times_of(detect(series({2, 9, 2, 9, 2, 2, 2}), "{type: peaks, distance: 3}")), ElementsAre(1));
  EXPECT_THAT(times_of(detect(series({2, 9, 2, 9, 2}), "{type: max_find, span: all, count: 3}")), ElementsAre(1, 3, 0));
  EXPECT_THAT(times_of(detect(series({-1, -0.0, 0.0, -1}), "{type: max_find, span: all}")), ElementsAre(1));
}

TEST_P(EdgeCase, ProminenceDoesNotDependOnTheCut) {
  EXPECT_THAT(detect(series({0, 3, 5, 9, 8, 7, 8.5, 6, 0}), "{type: peaks, prominence: 2, wlen: 11}"),
              ElementsAre(Row{{3}, {{"value", 9}, {"prominence", 9}}}));
}

TEST_P(EdgeCase, EveryParameterMatters) {
  const auto data = series({0, 9, 0, 7, 0, 0, 6, 4, 6, 6, 0, 0});
  const std::vector<std::pair<std::string, std::vector<u64>>> cases{{"peaks, height: 5", {1, 3, 6, 8}},
                                                                    {"peaks, height: 7", {1, 3}},
                                                                    {"peaks, height: 5, distance: 3", {1, 6}},
                                                                    {"peaks, prominence: 6, wlen: 11", {1, 3, 6, 8}},
                                                                    {"peaks, prominence: 6, wlen: 3", {1, 3}},
                                                                    {"peaks, width: 2, wlen: 11", {6, 8}},
                                                                    {"peaks, top: 1", {1}},
                                                                    {"peaks, top: 1, span: 6", {1, 6}},
                                                                    {"peaks, polarity: negative", {2, 4, 7}},
                                                                    {"peaks, polarity: negative, height: 0", {2, 4}},
                                                                    {"threshold, above: 5", {1, 3, 6, 8}},
                                                                    {"threshold, above: 6", {1, 3}},
                                                                    {"threshold, above: 5, release: 3", {1, 3, 6}},
                                                                    {"threshold, above: 5, hysteresis: 2", {1, 3, 6}},
                                                                    {"threshold, above: 5, min_width: 2", {8}},
                                                                    {"threshold, above: 5, holdoff: 2", {1, 3, 6, 8}},
                                                                    {"threshold, above: 5, holdoff: 3", {1, 6}},
                                                                    {"threshold, above: 5, top: 2", {1, 3}},
                                                                    {"threshold, above: 5, top: 1, span: 4", {1, 6, 8}},
                                                                    {"threshold, below: 1", {0, 2, 4, 10}},
                                                                    {"max_find, above: 6", {1, 3}},
                                                                    {"max_find, span: 6", {1, 6}},
                                                                    {"max_find, span: 6, count: 2", {1, 3, 6, 8}}};
  for (const auto& [keys, times] : cases) {
    EXPECT_EQ(times_of(run_in_blocks(data, "[{name: it, type: " + keys + "}]", {1, 5}).rows["it"]), times) << keys;
  }
}

TEST_P(EdgeCase, WidthsAreasAndFrameNumbersDoNotOverflow) {
  constexpr u64 kFirst = (u64{1} << 32U) - 10;
  std::vector<Real> samples(70002, 65534);
  samples.front() = samples.back() = 0;
  samples[69000] = 65535;
  Result result =
      run_in_blocks(series(samples, SampleType::uint16, kFirst), "[{type: threshold, above: 9}]", {999, 100000});
  EXPECT_THAT(result.rows["threshold"],
              ElementsAre(run_at(kFirst + 69000, 65535, kFirst + 1, 70000, (65534.0L * 70000) + 1)));

  constexpr Real kLargest = std::numeric_limits<u64>::max();
  EXPECT_THAT(run_in_blocks(series({kLargest, kLargest, kLargest - 1}, SampleType::uint64),
                            "[{type: threshold, above: 18446744073709551614}]", {1, 3})
                  .text,
              HasSubstr(R"("value":18446744073709551615,"start":0,"width":2,"area":36893488147419103230)"));
}

TEST_P(EdgeCase, FlatTopLongerThanAnyBlockKeepsItsMiddle) {
  std::vector<Real> samples(100003, 7);
  samples.front() = samples.back() = 0;
  EXPECT_THAT(run_in_blocks(series(samples, SampleType::int8), "[{type: peaks, wlen: 9}]", {777}).rows["peaks"],
              ElementsAre(Row{{50001}, {{"value", 7}, {"prominence", 0}}}));
}

TEST_P(EdgeCase, FullCandidateBufferLosesNothing) {
  TestStream data{SampleType::int16, {{"x", 11}}, {{0, std::vector<Real>(11 * 14001)}}};
  for (size_t at = 1; at < data.segments[0].samples.size(); at += 2) data.segments[0].samples[at] = 5;
  const std::vector<std::pair<std::string, size_t>> cases{{"peaks", (11 * 14001 / 2) - 10},
                                                          {"threshold, above: 1", 11 * 14001 / 2},
                                                          {"local_max", 11 * 14001 / 2},
                                                          {"max_find, count: 5", 5 * 14001}};
  for (const auto& [keys, count] : cases) {
    EXPECT_EQ(run_in_blocks(data, "[{type: " + keys + "}]", {500, 20000}).decision_frames.size(), count) << keys;
  }
}

TEST_P(EdgeCase, LargeFramesAndSpansAreSplitAndJoined) {
  TestStream data{SampleType::float32, {{"x", 1100}, {"y", 1000}}, {{0, std::vector<Real>(2 * 1100 * 1000, 1)}}};
  for (const size_t at : {5, 600000, 1099999, 1100000}) data.segments[0].samples[at] = 2;
  EXPECT_THAT(
      run_in_blocks(data, "[{type: max_find, count: 5, span: all}]", {1, 2}).rows["max_find"],
      ElementsAre(Row{{0, 0, 5}, {{"value", 2}}}, Row{{0, 600, 0}, {{"value", 2}}}, Row{{0, 1099, 999}, {{"value", 2}}},
                  Row{{1, 0, 0}, {{"value", 2}}}, Row{{0, 0, 0}, {{"value", 1}}}));
}

TEST(MaxFindForms, ManyRanksArePickedOnTheGpu) {
  const auto form_for = [](const std::string& keys) {
    return plan_pipeline(series({}), "[{type: max_find, " + keys + "}]", {"stand_in"}).stages[0].form;
  };
  EXPECT_EQ(form_for("count: 64, span: all"), Form::hybrid);
  EXPECT_EQ(form_for("count: 1024, span: all"), Form::gpu);
  EXPECT_EQ(form_for("count: 65536, span: 100000"), Form::gpu);
  EXPECT_EQ(form_for("count: 65536, span: all"), Form::gpu);
}

TEST_P(EdgeCase, NanIsNoCandidateEndsRunsAndIsCounted) {
  const auto data = series({0, 9, NAN, 9, 8, 0, 5, 0}, SampleType::float32);
  EXPECT_THAT(times_of(detect(data, "{type: peaks}")), ElementsAre(6));
  EXPECT_THAT(times_of(detect(data, "{type: threshold, above: 6}")), ElementsAre(1, 3));
  EXPECT_THAT(times_of(detect(data, "{type: window_sum, size: {time: 2}}, {type: max_find}")),
              ElementsAre(1, 4, 5, 6, 7));
  EXPECT_EQ(run_in_blocks(data, "[{type: max_find}]", {3}).report.nan_samples, 1);
}

TEST_P(EdgeCase, InfinityIsACandidateAndStaysValidJson) {
  EXPECT_EQ(run_in_blocks(series({0, INFINITY, -INFINITY}), "[{type: max_find, above: 1}]", {1}).text,
            "{\"stage\":\"max_find\",\"index\":{\"time\":1},\"value\":1e999}\n");
}

TEST_P(EdgeCase, FloatSumIsUntouchedBySamplesOutsideItsWindow) {
  std::vector<Real> samples(90, 1);
  samples[0] = 1e30;
  const Rows rows = run_in_blocks(series(samples, SampleType::float32),
                                  "[{type: window_sum, size: {time: 40}}, {type: max_find}]", {1, 7})
                        .rows["max_find"];
  ASSERT_EQ(rows.size(), 51);
  for (const Row& row : std::span(rows).subspan(1)) EXPECT_EQ(row.fields.at("value"), 40);
}

TEST_P(EdgeCase, GapEndsRunsAndWindows) {
  const TestStream data{SampleType::int32, {}, {{0, {0, 7, 8}}, {5, {9, 7, 0}}}};
  EXPECT_THAT(detect(data, "{type: threshold, above: 1}"), ElementsAre(run_at(2, 8, 1, 2, 15), run_at(5, 9, 5, 2, 16)));
  EXPECT_THAT(times_of(detect(data, "{type: window_sum, size: {time: 3}}, {type: max_find}")), ElementsAre(1, 6));
  EXPECT_THAT(detect(data, "{type: peaks}"), IsEmpty());
}

TEST_P(EdgeCase, SumPast64BitsIsAnError) {
  constexpr Real kHalf = 0x1p62L;
  const std::string stages = "[{name: sums, type: window_sum, size: {time: 3}}, {type: max_find}]";
  const Result overflow = run_pipeline(series({kHalf, kHalf, 0}, SampleType::int64), stages, {GetParam()});
  EXPECT_EQ(overflow.report.outcome, Outcome::failed);
  EXPECT_THAT(overflow.report.cause, HasSubstr("stage 'sums': a window's sum overflows int64"));
  EXPECT_EQ(overflow.text, "");
  // Only the whole sum has to fit.
  EXPECT_THAT(run_in_blocks(series({kHalf, kHalf, -1}, SampleType::int64), stages, {1}).text,
              HasSubstr("9223372036854775807"));
}

TEST_P(EdgeCase, LinesGoByDecisionFrameThenStage) {
  Result result =
      run_in_blocks(series({0, 9, 7, 7, 0, 8, 0, 0, 6}),
                    "[{name: pulse, type: threshold, above: 5}, {name: peak, type: peaks, input: source, distance: 3},"
                    " {name: best, type: max_find, input: source, span: 5}]",
                    {1, 2, 4});
  // pulse 1, peak 1 and best 1 at frame 4; pulse 5 at 6; peak 5 at 8; pulse 8 and best 5 at the end.
  EXPECT_THAT(result.decision_frames, ElementsAre(4, 4, 4, 6, 8, 9, 9));
  EXPECT_THAT(result.text, testing::MatchesRegex(".*pulse.*peak.*best.*pulse.*peak.*pulse.*best.*"));
}

}  // namespace
}  // namespace sluice::test
