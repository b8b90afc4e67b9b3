// That combiners wait for every kind of late candidate, whatever the blocks. The end-to-end tests have the definitions.
#include <future>
#include <set>
#include <thread>

#include "sluice/config/load.hpp"
#include "sluice/config/overrides.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_cases.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

SLUICE_ON_EVERY_DEVICE(Menus);

const StageReport& stage_named(const Report& report, std::string_view name) {
  return *std::ranges::find(report.stages, name, &StageReport::name);
}

std::string span_keys(Dice& dice, bool has_spans, std::string_view first) {
  return has_spans && dice.one_in(2) ? fmt::format(", {}span: {}", first, dice.between(1, 12)) : "";
}

// Detectors that hold their candidates in different ways, and one with a stride.
std::string random_finders(Dice& dice, bool has_spans) {
  std::string stages =
      fmt::format("{{name: pulse, type: threshold, above: {}, min_width: {}, holdoff: {}{}}},", typed(dice.level()),
                  dice.between(1, 4), dice.between(0, 5), span_keys(dice, has_spans, "top: 1, "));
  stages +=
      fmt::format("{{name: peak, type: peaks, input: source, distance: {}, wlen: {}, prominence: {}{}}},",
                  dice.between(1, 9), dice.between(2, 12), dice.between(0, 2), span_keys(dice, has_spans, "top: 2, "));
  stages += fmt::format("{{name: most, type: max_find, input: source, above: {}{}}},", typed(dice.level()),
                        span_keys(dice, has_spans, ""));
  stages += fmt::format("{{name: event, type: cluster, input: {}}},", dice.one_in(2) ? "peak" : "most");
  const std::string level = typed(dice.level());
  stages += fmt::format("{{name: guard, type: threshold, input: source, above: {}, holdoff: {}}},", level,
                        dice.between(0, 9));
  stages += fmt::format("{{name: plain, type: threshold, input: source, above: {}}},", level);
  stages += "{name: burst, type: cluster},";
  stages += fmt::format("{{type: integrate, input: source, length: {}}},", dice.between(2, 5));
  stages += "{name: slow, type: peaks, distance: 2},";
  return stages +
         fmt::format("{{name: slow_guard, type: threshold, input: integrate, above: {}}},", typed(dice.level()));
}

std::string random_coincidence(Dice& dice, bool mixes_strides, u64 patience) {
  const bool on_starts = !mixes_strides && dice.one_in(2);
  const std::string vetoes =
      !on_starts && dice.one_in(2) ? (mixes_strides ? "slow_guard" : "guard, burst") : (dice.one_in(2) ? "guard" : "");
  return fmt::format(
      "{{name: pair, type: coincidence, inputs: [pulse, event{}, {}], on: {}, window: {}, delays: {{pulse: {}}}, "
      "patience: "
      "{}{}}},",
      on_starts ? "" : (mixes_strides ? ", slow" : ", peak"), vetoes, on_starts ? "start" : "peak", dice.between(0, 6),
      static_cast<i64>(dice.between(0, 8)) - 4, patience,
      vetoes.empty() ? "" : fmt::format(", veto: [{}], veto_window: 2, fold: 1", vetoes));
}

TEST_P(Menus, NothingDependsOnBlocks) {
  for_random_cases(
      [](Dice& dice) {
        const TestStream stream = dice.stream({.samples = 1200, .summable = true});
        const auto patience = [&] { return dice.one_in(2) ? dice.between(0, 10) : 1000; };
        std::string stages = random_finders(dice, /*has_spans=*/true);
        stages += random_coincidence(dice, dice.one_in(3), patience());
        stages += "{name: train, type: cluster},";
        stages += fmt::format(
            "{{name: both, type: coincidence, inputs: [plain, burst, guard], veto: guard, window: {}, "
            "fold: 1, patience: {}}},",
            dice.between(0, 6), patience());
        std::string lines = "chance: {random: 0.2}, calm: {not: {of: guard}, prescale: 3}";
        if (dice.one_in(2)) lines += ", clear: {all: [{of: peak}, {not: [{of: burst}, {of: both}]}]}";
        for (const char* input : {"peak", "most", "event", "slow", "pair", "train"}) {
          if (dice.one_in(2)) lines += fmt::format(", {0}: {{of: {0}, prescale: {1}}}", input, dice.between(1, 3));
        }
        stages += fmt::format("{{type: menu, lines: {{{}}}, dead_time: {}, patience: {}}}", lines, dice.between(0, 4),
                              patience());
        SCOPED_TRACE(stages);
        Result result = run_in_blocks(stream, "[" + stages + "]", dice.block_sizes(stream),
                                      {.run_keys = dice.one_in(4) ? "threads: 3" : "threads: 1"});
        return result.rows["menu"].size() + result.rows["pair"].size();
      },
      /*fewer_by=*/3);
}

TEST_P(Menus, EveryCandidateCountsInItsOwnFrame) {
  for_random_cases(
      [](Dice& dice) {
        TestStream stream = dice.stream({.samples = 1200, .summable = true});
        stream.segments.erase(std::ranges::find_if(stream.segments, &Segment::restarts), stream.segments.end());
        const bool has_spans = stream.segments.size() == 1;  // one that goes on over a gap is late
        std::string stages = random_finders(dice, has_spans);
        stages += random_coincidence(dice, dice.one_in(3), 1000);
        const std::vector<std::string> inputs{"pulse", "peak", "most", "event", "pair"};
        for (const std::string& input : inputs)
          stages += fmt::format("{{name: with_{0}, type: menu, input: {0}, lines: {{any: {{}}}}}},", input);
        stages += "{name: without, type: menu, input: guard, lines: {none: {not: {}}}}";
        SCOPED_TRACE(stages);
        Result result = run_in_blocks(stream, "[" + stages + "]", {dice.between(1, 9)}, {.run_keys = "threads: 1"});
        const auto frames_of = [&](const std::string& stage) {
          const std::vector<u64> times = times_of(result.rows[stage]);
          return std::set(times.begin(), times.end());
        };
        for (const std::string& input : inputs)
          EXPECT_THAT(times_of(result.rows["with_" + input]), testing::ElementsAreArray(frames_of(input))) << input;
        std::vector<u64> quiet;
        std::set<u64> busy;
        for (const Row& pulse : result.rows["plain"]) {
          const auto start = static_cast<u64>(pulse.fields.at("start"));
          for (u64 step = 0; step < static_cast<u64>(pulse.fields.at("width")); ++step) busy.insert(start + step);
        }
        for (const Segment& segment : stream.segments) {
          for (u64 element = 0; element < segment.samples.size(); ++element) {  // a veto is blind at a NaN
            if (std::isnan(segment.samples[element])) busy.insert(stream.index_of(segment, element)[0]);
          }
          for (u64 frame = segment.first; frame < segment.first + stream.frames_in(segment); ++frame) {
            if (!busy.contains(frame)) quiet.push_back(frame);
          }
        }
        EXPECT_EQ(times_of(result.rows["without"]), quiet);
        return result.rows["with_pair"].size() + result.rows["with_pulse"].size() + quiet.size();
      },
      /*fewer_by=*/5);
}

TEST_P(Menus, AFrameIsDecidedWhenTheRunsOverItClose) {
  // The first run is too short to be reported, but frame 1 cannot know that before frame 3.
  const TestStream stream = series({0, 9, 9, 0, 0, 9, 8, 8, 8, 8, 0, 0});
  const auto run_with = [&](u64 patience) {
    return run_in_blocks(stream,
                         fmt::format("[{{type: threshold, above: 5, min_width: 3, publish: false}}, {{type: menu, "
                                     "patience: {}, lines: {{every: {{count: 0}}, pulse: {{}}}}}}]",
                                     patience),
                         {1, 2, 3, 5});
  };
  const Result patient = run_with(5);
  EXPECT_THAT(patient.decision_frames, ElementsAre(0, 3, 3, 3, 4, 10, 10, 10, 10, 10, 10, 11));
  EXPECT_EQ(patient.report.stages[1].tables[0].rows[1].counts.back(), 1);
  EXPECT_TRUE(patient.report.stages[1].figures.empty());

  const Result hasty = run_with(4);
  EXPECT_THAT(hasty.decision_frames, ElementsAre(0, 3, 3, 3, 4, 9, 10, 10, 10, 10, 10, 11));
  EXPECT_EQ(hasty.report.stages[1].tables[0].rows[1].counts.front(), 0);
  EXPECT_EQ(hasty.report.stages[1].figures.at("late_candidates"), 1);
}

TEST(MenuChanges, HoldFromOneFrameAndCountsCarryOn) {
  Plan plan = make_plan(parse_pipeline(
      "{source: {type: simulate, shape: [2], baseline: 5, noise: 0, rate: 20 kHz}, run: {device: cpu, block: 8}, "
      "stages: ["
      "{type: max_find, count: 2, publish: false}, {name: other, type: max_find, input: source, publish: false},"
      "{name: pair, type: coincidence, input: max_find, window: 0, fold: 1, publish: false},"
      "{type: menu, input: max_find, lines: {high: {above: 9}, all: {prescale: 0}, both: {of: pair, prescale: 0}}}]}",
      "test.yaml"));
  plan.sinks.clear();
  Result result;
  capture(plan, result);
  const auto run = sluice::Run::prepare(plan);
  auto finished = std::async(std::launch::async, [&] { return run->execute(); });
  const auto set = [&](const std::vector<std::string>& typed) {
    return run->set(typed, [&](Value& document) { apply_settings(document, typed); });
  };
  const auto wait_for_frames = [&](u64 frames) {
    while (run->report().frames.processed < frames &&
           finished.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    }
  };
  wait_for_frames(16);
  EXPECT_THAT([&] { set({"menu.lines.more={}"}); }, ThrowsMessage<InputError>(HasSubstr("cannot be added")));
  EXPECT_THAT([&] { set({"menu.lines.high.of=other"}); }, ThrowsMessage<InputError>(HasSubstr("line 'high' cannot")));
  EXPECT_THAT([&] { set({"pair.window=3"}); }, ThrowsMessage<InputError>(HasSubstr("these can: fold")));
  Change change;
  EXPECT_NO_THROW(change = set({"menu.lines.high.above=4", "menu.lines.high.prescale=2", "menu.dead_time=2"}));
  wait_for_frames(change.frame + 40);
  run->stop();
  const Report report = finished.get();

  std::vector<u64> expected;
  for (u64 frame = change.frame + 1; frame < report.frames.processed; frame += 4) expected.push_back(frame);
  EXPECT_EQ(times_of(result.rows["menu"]), expected);
  const CountTable& lines = stage_named(report, "menu").tables.at(0);
  EXPECT_EQ(lines.rows[0].counts.front(), report.frames.processed - change.frame);
  EXPECT_EQ(lines.rows[1].counts.front(), report.frames.processed);
}

}  // namespace
}  // namespace sluice::test
