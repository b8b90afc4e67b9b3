// Stages with several inputs and outputs, event tables and holes, on the toy stages of tests/support/toy_ports/.
#include <gmock/gmock.h>

#include <fmt/format.h>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/sinks/dump/context.hpp"
#include "tests/support/harness.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Frames [first, end) of the segments of gappy(). Their ends fall inside groups, and one is shorter than any group.
constexpr std::array<std::pair<u64, u64>, 4> kPortSegments{{{1, 62}, {65, 66}, {71, 112}, {120, 144}}};

Real sample_at(u64 frame, u64 cell = 0) {
  return static_cast<Real>((((frame * 7) + (cell * 5)) % 11) + 1);
}

TestStream gappy(u64 cells = 1) {
  TestStream stream;
  if (cells > 1) stream.axes = {{"channel", cells}};
  for (const auto& [first, end] : kPortSegments) {
    Segment& segment = stream.segments.emplace_back(first);
    for (u64 element = first * cells; element < end * cells; ++element)
      segment.samples.push_back(sample_at(element / cells, element % cells));
  }
  return stream;
}

// The sum of the groups [first, end) of `size` frames, as far as they lie whole in the segment.
Real sum_of_groups(const std::pair<u64, u64>& segment, u64 size, u64 first, u64 end) {
  Real sum = 0;
  for (u64 frame = std::max(first, ceil_div(segment.first, size)) * size;
       frame < std::min(end, segment.second / size) * size; ++frame)
    sum += sample_at(frame);
  return sum;
}

// A row for each whole group of `size` frames, with `value(segment, group)`.
template <class Value>
Rows rows_of_groups(u64 size, const Value& value) {
  Rows rows;
  for (const auto& segment : kPortSegments) {
    for (u64 group = ceil_div(segment.first, size); group < segment.second / size; ++group)
      rows.push_back({{group}, {{"value", value(segment, group)}}});
  }
  return rows;
}

class Ports : public OnEveryDevice {
 protected:
  static Result run(const TestStream& stream, const std::string& stages) {
    return run_in_blocks(stream, stages, {1, 2, 5, 7, 64});
  }
};
INSTANTIATE_TEST_SUITE_P(, Ports, testing::Values("cpu", "stand_in", "gpu", "hybrid"),
                         [](const auto& tested) { return tested.param; });

TEST_P(Ports, EachOutputHasItsOwnStride) {
  Result result = run(gappy(),
                      "[{type: pyramid}, {name: by1, type: max_find},"
                      " {name: by2, type: max_find, input: pyramid.twos},"
                      " {name: by3, type: max_find, input: pyramid.threes, device: cpu}]");
  for (const u64 size : {1, 2, 3}) {
    const auto sum = [&](const auto& segment, u64 group) { return sum_of_groups(segment, size, group, group + 1); };
    EXPECT_EQ(result.rows[fmt::format("by{}", size)], rows_of_groups(size, sum));
  }
}

TEST_P(Ports, ASideInputMayBeFasterSlowerOrLater) {
  const std::map<u64, std::string> names{{1, "source"}, {2, "pyramid.twos"}, {3, "pyramid.threes"}};
  for (const auto& main : names) {
    for (const auto& side : names) {
      SCOPED_TRACE(main.second + " with " + side.second);
      Result result =
          run(gappy(), fmt::format("[{{type: pyramid}}, {{type: blend, input: {}, with: {}}}, {{type: max_find}}]",
                                   main.second, side.second));
      const auto blended = [&](const auto& segment, u64 group) {
        const u64 there = group * main.first / side.first;
        return sum_of_groups(segment, main.first, group, group + 1) +
               sum_of_groups(segment, side.first, saturating_sub(there, 2), there + 4);
      };
      EXPECT_EQ(result.rows["max_find"], rows_of_groups(main.first, blended));
    }
  }
}

// At a break, each stage with look-ahead sets more frames free than one small block holds.
TEST_P(Ports, InputsMeetAfterPathsOfDifferentLengths) {
  const Result result =
      run(gappy(),
          "[ {name: a, type: blend, input: source, with: source},"
          " {name: b, type: blend, with: a}, {name: c, type: blend, input: source, with: b, device: cpu},"
          " {name: d, type: blend, input: b, with: c}, {type: max_find}]");
  EXPECT_EQ(result.rows.at("max_find").size(), 61 + 1 + 41 + 24);
}

TEST_P(Ports, ATableIsReadWithTheSamplesAroundItsRows) {
  Rows expected;
  for (const auto& [first, end] : kPortSegments) {
    for (u64 element = first * 3; element < end * 3; ++element) {
      const u64 frame = element / 3;
      const u64 cell = element % 3;
      const Real around =
          (frame > first ? sample_at(frame - 1, cell) : 0) + (frame + 1 < end ? sample_at(frame + 1, cell) : 0);
      if (sample_at(frame, cell) > 5)
        expected.push_back({{frame, cell}, {{"value", sample_at(frame, cell)}, {"around", around}}});
    }
  }
  EXPECT_EQ(run(gappy(3), "[{type: tabulate}, {type: annotate}, {type: rows}]").rows["rows"], expected);
}

TEST_P(Ports, ASifterSeesTheSamplesAroundItsCandidates) {
  Rows expected;
  for (const auto& segment : kPortSegments) {
    for (u64 frame = segment.first; frame < segment.second; ++frame) {
      if (sample_at(frame) > 8)
        expected.push_back({{frame}, {{"value", sum_of_groups(segment, 1, saturating_sub(frame, 4), frame + 3)}}});
    }
  }
  for (const std::string stream : {"source", "pyramid"}) {
    Result result =
        run(gappy(), "[{type: pyramid}, {type: max_find, above: 8}, {type: surroundings, of: " + stream + "}]");
    EXPECT_EQ(result.rows["surroundings"], expected);
  }
}

TEST_P(Ports, ADetectorWithStateTakesSixFunctions) {
  EXPECT_THAT(times_of(run(gappy(), "[{type: records}]").rows["records"]), ElementsAre(1, 3));
}

TEST_P(Ports, ACheckpointKeepsEveryPort) {
  const std::string stages =
      "[{type: pyramid}, {type: blend, input: source, with: pyramid.threes}, {type: max_find, above: 100},"
      " {type: surroundings}, {type: boxcar, input: blend, max_width: 4}, {type: peaks, distance: 9}]";
  const auto execute = [&](const std::string& saved, std::vector<std::string>& checkpoints) {
    Result result;
    Plan plan = plan_pipeline(gappy(), stages, {GetParam(), 5});
    capture(plan, result);
    const auto job = sluice::Run::prepare(plan, {});
    job->keep_checkpoints({Duration{}, [&](std::string_view state) { checkpoints.emplace_back(state); }}, saved);
    EXPECT_EQ(job->execute().cause, "");
    return result.text;
  };
  std::vector<std::string> checkpoints;
  std::vector<std::string> unused;
  const std::string whole = execute("", checkpoints);
  ASSERT_FALSE(checkpoints.empty());
  for (const std::string& checkpoint : checkpoints) {
    const std::string rest = execute(checkpoint, unused);
    EXPECT_NE(rest, "");
    EXPECT_THAT(whole, testing::EndsWith(rest));
  }
}

TEST(PortMistakes, AreFoundBeforeTheRun) {
  for (const auto& [stages, cause] : std::map<std::string, std::string>{
           {"[{type: pyramid}, {type: max_find, input: pyramid.two}]", "pyramid.twos"},
           {"[{type: tabulate}, {type: max_find}]", "max_find needs samples, and its input is rows [time]"},
           {"[{type: rows}]", "rows needs a table"},
           {"[{type: max_find}, {type: blend, input: source, with: max_find}]", "candidates and not a stream"},
           {"[{type: pyramid}, {type: max_find, input: source}, {type: surroundings, of: pyramid}]",
            "its candidates must come from that stream"}}) {
    EXPECT_THAT([&yaml = stages] { plan_pipeline(gappy(), yaml, {}); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

// Frame 100 adds the threes 31 to 36, which are frames 93 to 110. The sifter reads 6 frames back.
TEST(PortDumps, HoldWhatSideInputsRead) {
  const Plan plan =
      plan_pipeline(gappy(),
                    "[{type: pyramid}, {type: blend, input: source, with: pyramid.threes},"
                    " {type: max_find}, {name: plain, type: max_find, input: source}, {type: surroundings}]",
                    {});
  const std::vector contexts = dumps::Context::of_stages(plan);
  const dumps::Extent blended = contexts[2].around({100, 101});
  EXPECT_LE(blended.first, 93);
  EXPECT_EQ(blended.first % 3, 0);
  EXPECT_GE(blended.end, 111);
  EXPECT_GE(contexts[2].most_before(), 100 - blended.first);
  EXPECT_GE(contexts[2].most_after(), blended.end - 101);
  EXPECT_EQ(contexts[4].around({100, 101}).first, 94);
}

class ScriptedSource final : public Source {
 public:
  ScriptedSource(StreamInfo stream, std::function<void(BlockWriter&)> script)
      : stream_(std::move(stream)), script_(std::move(script)) {}
  void declare(Parameters& /*parameters*/) override {}
  std::optional<SourceInfo> plan(Checker& /*check*/) override { return SourceInfo{.stream = stream_}; }
  void produce(BlockWriter& writer) override { script_(writer); }

 private:
  StreamInfo stream_;
  std::function<void(BlockWriter&)> script_;
};

Result run_script(const StreamInfo& stream, const std::function<void(BlockWriter&)>& script, const std::string& stages,
                  const DeviceName& device, const std::string& run_keys) {
  const bool stand_in = device == "stand_in";
  PipelineSpec spec = parse_pipeline(fmt::format("source: {{type: simulate}}\nstages: {}\nrun: {{device: {}, {}}}",
                                                 stages, stand_in ? "gpu" : device, run_keys),
                                     "test.yaml");
  spec.source.component = std::make_unique<ScriptedSource>(stream, script);
  spec.sinks.clear();
  Plan plan = make_plan(std::move(spec), {.find_gpu = [&] { return stand_in ? GpuSearch{open_cpu()} : open_gpu(); }});
  Result result;
  capture(plan, result);
  result.report = run_plan(plan);
  return result;
}

StreamInfo hit_list() {
  StreamInfo stream = StreamInfo::of_shape(SampleType::float32, {4});
  stream.table = {.columns = {{"value", SampleType::int32}}};
  return stream;
}

// Each hit is a frame and a channel, and its value is 1.
void write_hits(BlockWriter& writer, const std::vector<std::array<u64, 2>>& hits, u64 frames) {
  std::vector<Number> rows;
  for (const auto& [frame, channel] : hits) rows.insert(rows.end(), {number(frame), number(channel), number(1)});
  writer.wrote_rows(rows, 1, frames, Clock::now());
}

TEST_P(Ports, ASourceGivesRowsHoweverManyFramesAreEmpty) {
  constexpr u64 kFar = u64{1} << 41U;
  for (const auto& [far, run_keys] : std::map<u64, std::string>{{99, "block: 1"}, {100, "block: 7"}, {kFar, ""}}) {
    const auto script = [second = far](BlockWriter& writer) {
      write_hits(writer, {{5, 0}, {6, 2}, {20, 1}, {second - 1, 1}}, second);
      write_hits(writer, {{second + 1, 3}, {second + 9, 0}}, 10);
      writer.lose(1);
      write_hits(writer, {{second + 11, 1}}, 10);
    };
    Result result = run_script(hit_list(), script, "[{type: coincidence, window: 2}]", GetParam(), run_keys);
    EXPECT_EQ(result.report.cause, "");
    EXPECT_THAT(times_of(result.rows["coincidence"]), ElementsAre(5, far - 1));
    EXPECT_EQ(result.report.frames.processed, far + 20);
  }
}

TEST(SourceRows, MayOutnumberAPage) {
  std::vector<std::array<u64, 2>> hits;
  for (u64 hit = 0; hit < 70000; ++hit) hits.push_back({hit / 2, hit % 2});
  const auto script = [&](BlockWriter& writer) { write_hits(writer, hits, 35000); };
  EXPECT_EQ(run_script(hit_list(), script, "[{type: coincidence, window: 0}]", "cpu", "").rows["coincidence"].size(),
            35000);
}

TEST(SourceRows, FailTheRunIfTheyAreMisplaced) {
  for (const auto& [cause, hits] : std::map<std::string, std::vector<std::array<u64, 2>>>{
           {"not in order", {{5, 0}, {4, 0}}}, {"beyond the frames", {{10, 0}}}, {"outside the frame", {{5, 4}}}}) {
    const auto script = [&rows = hits](BlockWriter& writer) { write_hits(writer, rows, 10); };
    EXPECT_THAT(run_script(hit_list(), script, "[{type: cluster}]", "cpu", "").report.cause, HasSubstr(cause));
  }
}

TEST(SourceRowsAndHoles, HitsCannotBeDumpedAndHolesCannotBeKeptAtAll) {
  StreamInfo holed = StreamInfo::of_shape(SampleType::uint8, {3});
  holed.has_holes = true;
  const auto plan = [](const StreamInfo& stream, const std::string& sink) {
    PipelineSpec spec = parse_pipeline(
        fmt::format("source: {{type: simulate}}\nstages: [{{type: {}}}]\nsinks: [{}]\nrun: {{device: cpu}}",
                    stream.table ? "cluster" : "max_find", sink),
        "test.yaml");
    spec.source.component = std::make_unique<ScriptedSource>(stream, [](BlockWriter& /*writer*/) {});
    make_plan(std::move(spec), {});
  };
  const std::string record = "{type: record, path: kept.rec}";
  const std::string dump = "{type: dump, folder: kept}";
  EXPECT_NO_THROW(plan(hit_list(), record));
  EXPECT_THAT([&] { plan(hit_list(), dump); }, ThrowsMessage<InputError>(HasSubstr("a dump holds frames")));
  for (const std::string& sink : {record, dump})
    EXPECT_THAT([&] { plan(holed, sink); }, ThrowsMessage<InputError>(HasSubstr("frames with missing parts")));
}

// Every sample is 9, and beam 1 is missing from frames 10 to 14.
TEST_P(Ports, AHoleCostsOnlyItsOwnCells) {
  StreamInfo stream = StreamInfo::of_shape(SampleType::uint8, {3});
  stream.has_holes = true;
  const auto script = [](BlockWriter& writer) {
    for (u64 frame = 0; frame < 30; ++frame) {
      std::ranges::fill(writer.room().first(3), std::byte{9});
      if (frame >= 10 && frame < 15) writer.mark_hole(1, 1, 2);
      writer.wrote(1, Clock::now());
    }
  };
  for (const std::string block : {"block: 1", "block: 4", "block: 64"}) {
    Result result = run_script(stream, script, "[{type: window_sum, size: {time: 3}}, {type: threshold, above: 20}]",
                               GetParam(), block);
    std::vector<std::array<Real, 3>> runs;  // the beam, the start and the width
    for (const Row& row : result.rows["threshold"])
      runs.push_back({static_cast<Real>(row.index[1]), row.fields.at("start"), row.fields.at("width")});
    std::ranges::sort(runs);
    EXPECT_EQ(runs, (std::vector<std::array<Real, 3>>{{0, 1, 28}, {1, 1, 8}, {1, 16, 13}, {2, 1, 28}}));
  }
}

}  // namespace
}  // namespace sluice::test
