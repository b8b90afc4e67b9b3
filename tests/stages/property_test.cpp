// Random streams and settings through every stage, against the plain reference and against each other.
#include <hwy/targets.h>

#include "tests/reference/reference.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_cases.hpp"

namespace sluice::test {
namespace {

SLUICE_ON_EVERY_DEVICE(Property);

// A stage as YAML, with what the reference makes of it.
template <class Answer>
struct Drawn {
  std::string keys;
  Answer answer;
};

std::string axis_name(const TestStream& stream, size_t axis) {
  return axis == 0 ? "time" : stream.axes[axis - 1].name;
}

Drawn<TestStream> draw_window_sum(Dice& dice, const TestStream& stream) {
  std::vector<u64> size;
  std::string keys = "type: window_sum, size: {";
  u64 room = 320;
  for (size_t axis = 0; axis <= stream.axes.size(); ++axis) {
    const u64 length = axis == 0 ? stream.frames_in(stream.segments[0]) + 1 : stream.axes[axis - 1].length;
    size.push_back(dice.one_in(3) ? 1 : dice.between(1, std::min({length, room, dice.one_in(3) ? room : 9})));
    room /= size.back();
    keys += fmt::format("{}: {},", axis_name(stream, axis), size.back());
  }
  return {keys + "}", reference::window_sum(stream, size)};
}

std::string span_key(u64 span) {
  return span == kUnbounded ? ", span: all" : fmt::format(", span: {}", span);
}

Drawn<Rows> draw_max_find(Dice& dice, const TestStream& stream) {
  const std::optional<Real> above = dice.one_in(2) ? std::optional(dice.level()) : std::nullopt;
  const u64 count = dice.one_in(2) ? 1 : dice.between(2, dice.one_in(3) ? 100 : 5);
  const u64 span = std::array<u64, 4>{1, 1, dice.between(2, 60), kUnbounded}.at(dice.between(0, 3));
  return {fmt::format("type: max_find, count: {}{}{}", count, span_key(span), above ? ", above: " + typed(*above) : ""),
          reference::max_find(stream, above, count, span)};
}

Drawn<Rows> draw_local_max(Dice& dice, const TestStream& stream) {
  const std::optional<Real> above = dice.one_in(2) ? std::optional(dice.level()) : std::nullopt;
  return {"type: local_max" + (above ? ", above: " + typed(*above) : ""), reference::local_max(stream, above)};
}

std::string draw_series(Dice& dice, const TestStream& stream, reference::SeriesOptions& options) {
  options.along = dice.one_in(2) ? 0 : dice.between(0, stream.axes.size());
  options.sign = dice.one_in(3) ? -1 : 1;
  std::string keys = ", along: " + axis_name(stream, options.along);
  if (dice.one_in(3)) {
    options.top = dice.between(1, 3);
    if (options.along == 0 && !dice.one_in(3)) options.span = dice.between(1, 40);
    keys += fmt::format(", top: {}{}", options.top, options.along == 0 ? span_key(options.span) : "");
  }
  return keys;
}

u64 draw_level_count(Dice& dice, const TestStream& stream, size_t along) {
  return dice.one_in(3) ? stream.cells() / (along == 0 ? 1 : stream.axes[along - 1].length) : 1;
}

Drawn<Rows> draw_threshold(Dice& dice, const TestStream& stream) {
  reference::ThresholdOptions options;
  std::string keys = "type: threshold" + draw_series(dice, stream, options);
  const bool hysteresis = dice.one_in(2);
  for (u64 left = draw_level_count(dice, stream, options.along); left > 0; --left) {
    Real open = dice.level();
    Real release = hysteresis ? dice.level() : open;
    if (options.sign * release > options.sign * open) std::swap(open, release);
    options.open.push_back(open);
    options.release.push_back(release);
  }
  options.min_width = dice.one_in(3) ? dice.between(2, 5) : 1;
  options.holdoff = dice.one_in(3) ? dice.between(1, 20) : 0;
  keys += fmt::format(", {}: {}, min_width: {}, holdoff: {}", options.sign > 0 ? "above" : "below", typed(options.open),
                      options.min_width, options.holdoff);
  return {keys + (hysteresis ? ", release: " + typed(options.release) : ""), reference::threshold(stream, options)};
}

Drawn<Rows> draw_peaks(Dice& dice, const TestStream& stream) {
  reference::PeakOptions options;
  std::string keys = "type: peaks" + draw_series(dice, stream, options);
  options.distance = dice.one_in(2) ? 1 : dice.between(2, 25);
  keys += fmt::format(", distance: {}, polarity: {}", options.distance, options.sign > 0 ? "positive" : "negative");
  if (dice.one_in(2)) {
    for (u64 left = draw_level_count(dice, stream, options.along); left > 0; --left)
      options.height.push_back(dice.level());
    keys += ", height: " + typed(options.height);
  }
  if (dice.one_in(2)) {
    for (u64 left = draw_level_count(dice, stream, options.along); left > 0; --left)
      options.prominence.push_back(0.5L * dice.between(0, 3));
    keys += ", prominence: " + typed(options.prominence);
  }
  if (dice.one_in(3)) keys += ", width: " + typed(options.width.emplace(0.5 * static_cast<double>(dice.between(0, 6))));
  if (dice.one_in(3) || (options.along == 0 && (options.width || !options.prominence.empty()))) {
    keys += fmt::format(", wlen: {}", options.wlen.emplace(dice.between(2, 45)));
  }
  return {keys, reference::peaks(stream, options)};
}

Drawn<Rows> draw_any_detector(Dice& dice, const TestStream& stream) {
  constexpr std::array kDraws{draw_max_find, draw_threshold, draw_peaks, draw_local_max};
  return kDraws.at(dice.between(0, stream.axes.empty() ? 2 : 3))(dice, stream);
}

size_t expect_same_rows(Rows found, Rows expected) {
  std::sort(found.begin(), found.end());
  std::sort(expected.begin(), expected.end());
  const auto [here, there] = std::ranges::mismatch(found, expected);
  EXPECT_TRUE(found == expected) << "found " << (here == found.end() ? Row{} : *here) << ", expected "
                                 << (there == expected.end() ? Row{} : *there);
  return expected.size();
}

class Checks : public Property {
 public:
  static size_t detector(Dice& dice, u64 least_axes, Drawn<Rows> (*draw)(Dice&, const TestStream&)) {
    const TestStream stream = dice.stream({.least_axes = least_axes});
    const auto [keys, expected] = draw(dice, stream);
    SCOPED_TRACE(keys.substr(0, 300));
    return expect_same_rows(
        run_in_blocks(stream, "[{name: found, " + keys + "}]", dice.block_sizes(stream)).rows["found"], expected);
  }

  static size_t fused(Dice& dice) {
    const TestStream stream = dice.stream({.least_axes = 1, .plane = !dice.one_in(4), .summable = true});
    std::vector<u64> size{1};
    std::string keys;
    for (const TestAxis& axis : stream.axes) {
      size.push_back(dice.between(1, std::min<u64>(axis.length, size.size() == 1 && dice.one_in(8) ? 17 : 9)));
      keys += fmt::format("{}: {},", axis.name, size.back());
    }
    const TestStream sums = reference::window_sum(stream, size);
    // A level among the sums, and often a high one, so that whole frames fall short of it.
    std::optional<Real> above;
    const std::vector<Real>& some = sums.segments[0].samples;
    for (u64 draws = std::array<u64, 3>{0, 1, 300}.at(dice.between(0, 2)); draws > 0; --draws) {
      if (const Real sum = some[dice.between(0, some.size() - 1)]; !std::isnan(sum))
        above = std::max(above.value_or(sum - 1), sum - 1);
    }
    const u64 count = dice.one_in(5) ? 3 : 1;
    const u64 span = dice.one_in(4) ? 2 : 1;
    const bool local = dice.one_in(2);
    const std::string stages =
        fmt::format("[{{type: window_sum, size: {{{}}}}}, {{name: found, type: {}{}}}]", keys,
                    local ? "local_max" : fmt::format("max_find, count: {}, span: {}", count, span),
                    above ? ", above: " + typed(*above) : "");
    SCOPED_TRACE(stages);
    const bool may_overflow = size_of(stream.type) == 8 && !is_float(stream.type) && std::ranges::max(size) > 1;
    EXPECT_EQ(plan_pipeline(stream, stages, {GetParam(), 1}).stages.size(), may_overflow ? 2 : 1);
    return expect_same_rows(run_in_blocks(stream, stages, {1, 2, 100}).rows["found"],
                            local ? reference::local_max(sums, above) : reference::max_find(sums, above, count, span));
  }

  // max_find with a huge count shows every sum.
  static size_t window_sum(Dice& dice) {
    const TestStream stream = dice.stream({.summable = true});
    const auto [keys, sums] = draw_window_sum(dice, stream);
    SCOPED_TRACE(keys);
    Result result = run_in_blocks(stream, "[{" + keys + "}, {type: max_find, count: 65536}]", dice.block_sizes(stream));
    return expect_same_rows(result.rows["max_find"], reference::max_find(sums, {}, 65536, 1));
  }
};

TEST_P(Property, WindowSum) {
  for_random_cases(Checks::window_sum);
}

TEST_P(Property, FusedWithADetector) {
  for_random_cases(Checks::fused);
}

TEST_P(Property, LentMemory) {
  for_random_cases([](Dice& dice) {
    const TestStream stream = dice.stream({.summable = true});
    const std::string stages = fmt::format("[{{{}}}, {{type: max_find}}, {{input: source, {}}}]",
                                           draw_window_sum(dice, stream).keys, draw_peaks(dice, stream).keys);
    SCOPED_TRACE(stages.substr(0, 1000));
    return run_in_blocks(stream, stages, dice.block_sizes(stream),
                         {.lends = true, .on_device = GetParam() != "cpu" && dice.one_in(2)})
        .decision_frames.size();
  });
}

// Large enough to be shared among threads on the CPU, and to go by the upload queue to a GPU.
TEST_P(Property, LargeBlocksAndManyThreads) {
  for_random_cases(
      [](Dice& dice) {
        const TestStream stream = dice.stream({.plane = dice.one_in(3), .samples = 400000, .summable = true});
        const std::string fused =
            stream.axes.empty() ? ""
                                : ", {name: fused, type: window_sum, input: source, size: {a: 1}}, {type: local_max}";
        const std::string stages = fmt::format(
            "[{{type: window_sum, size: {{time: {}}}}}, {{name: best, type: max_find, span: 7}}, {{name: any, input: "
            "source, {}}}{}]",
            dice.between(1, 20), draw_any_detector(dice, stream).keys, fused);
        SCOPED_TRACE(stages.substr(0, 1000));
        return run_in_blocks(stream, stages,
                             {stream.frames_in(stream.segments[0]) / 2 + 1, 100000 / stream.cells() + 3},
                             {.run_keys = "threads: 5"})
            .decision_frames.size();
      },
      /*fewer_by=*/10);
}

TEST_P(Property, MaxFind) {
  for_random_cases([](Dice& dice) { return Checks::detector(dice, 0, draw_max_find); });
}

TEST_P(Property, LocalMax) {
  for_random_cases([](Dice& dice) { return Checks::detector(dice, 1, draw_local_max); });
}

TEST_P(Property, Threshold) {
  for_random_cases([](Dice& dice) { return Checks::detector(dice, 0, draw_threshold); });
}

TEST_P(Property, Peaks) {
  for_random_cases([](Dice& dice) { return Checks::detector(dice, 0, draw_peaks); });
}

TEST_P(Property, CandidatesThatNothingReadsAreCounted) {
  for_random_cases(
      [](Dice& dice) {
        const TestStream stream = dice.stream({});
        const auto [keys, expected] = dice.one_in(2) ? draw_threshold(dice, stream) : draw_peaks(dice, stream);
        const Result result = run_pipeline(stream, "[{publish: false, " + keys + "}]", {GetParam(), 150});
        EXPECT_EQ(result.report.stages[0].candidates, expected.size()) << keys.substr(0, 300);
        return expected.size();
      },
      /*fewer_by=*/3);
}

TEST_P(Property, GraphsWithBranchesAndMixedDevices) {
  for_random_cases([](Dice& dice) {
    std::vector<TestStream> streams{dice.stream({.summable = true})};
    std::vector<std::string> names{"source"};
    std::map<std::string, Rows> expected;
    std::string stages;
    for (u64 number = 0; number < 5; ++number) {
      const u64 input = dice.between(0, streams.size() - 1);
      const std::string name = fmt::format("s{}", number);
      stages += fmt::format("{{name: {}, input: {}, {}", name, names[input], dice.one_in(3) ? "device: cpu, " : "");
      if (number < 2) {
        auto [keys, sums] = draw_window_sum(dice, streams[input]);
        stages += keys + "},";
        streams.push_back(std::move(sums));
        names.push_back(name);
      } else {
        auto [keys, rows] = draw_any_detector(dice, streams[input]);
        stages += keys + "},";
        expected[name] = std::move(rows);
      }
    }
    SCOPED_TRACE(stages.substr(0, 1000));
    Result result = run_in_blocks(streams[0], "[" + stages + "]", dice.block_sizes(streams[0]));
    size_t compared = 0;
    for (const auto& [name, rows] : expected) compared += expect_same_rows(result.rows[name], rows);
    return compared;
  });
}

TEST_P(Property, RoundedFloatsAreTheSameBitsEverywhere) {
  for_random_cases([](Dice& dice) {
    const TestStream stream = dice.stream({.rounding = true});
    const auto [sum_keys, sums] = draw_window_sum(dice, stream);
    const std::string stages = fmt::format(
        "[{{{}}}, {{name: every_sum, type: max_find, count: 65536}}, {{input: source, {}}}, {{input: source, {}}}]",
        sum_keys, draw_threshold(dice, stream).keys, draw_peaks(dice, stream).keys);
    SCOPED_TRACE(stages.substr(0, 1000));
    return run_in_blocks(stream, stages, dice.block_sizes(stream)).decision_frames.size();
  });
}

using SimdProperty = OnEveryDevice;
INSTANTIATE_TEST_SUITE_P(, SimdProperty, testing::Values("cpu"));

TEST_P(SimdProperty, EveryInstructionSetMatchesTheReference) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    if (target == HWY_SSSE3) continue;  // not built
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for_random_cases([](Dice& dice) {
      if (dice.one_in(3)) return Checks::fused(dice);
      return dice.one_in(2) ? Checks::window_sum(dice) : Checks::detector(dice, 0, draw_any_detector);
    });
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace sluice::test
