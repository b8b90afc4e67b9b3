#include "tests/support/random_cases.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace sluice::test {

void Dice::choose_values(SampleType type, const StreamWishes& wishes) {
  const u64 count = between(2, 12);
  auto [lowest, highest] = visit_sample_type(type, []<class T>(T) {
    return std::pair<Real, Real>(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
  if (is_float(type)) {
    std::tie(lowest, highest) = std::pair(-8, 8);
  } else if (wishes.summable && size_of(type) == 8) {
    std::tie(lowest, highest) = std::pair(std::max(lowest, -0x1p46L), 0x1p46L);
  }
  // Both ends of the type's range, and its middle, where signed and unsigned comparison part ways.
  const Real step = is_float(type) ? 0.25 : 1;
  const Real width = step * static_cast<Real>(count - 1);
  const std::array starts{lowest, highest - width, std::floor((lowest + highest - width) / 2), Real{0}};
  const Real start = starts.at(between(0, 3));
  values_.clear();
  for (u64 index = 0; index < count; ++index) values_.push_back(start + (step * static_cast<Real>(index)));
  if (one_in(4)) std::tie(values_.front(), values_.back()) = std::pair(lowest, highest);
}

std::vector<Real> Dice::samples(const TestStream& stream, u64 frames, const StreamWishes& wishes) {
  const u64 stickiness = std::array<u64, 4>{1, 2, 5, 90}.at(between(0, 3));
  const u64 echo = one_in(2) ? 1 : stream.cells();  // flat stretches run along the last axis or along time
  const bool has_nans = is_float(stream.type) && one_in(2);
  std::vector<Real> samples(frames * stream.cells());
  for (size_t at = 0; at < samples.size(); ++at) {
    samples[at] = at < echo || one_in(stickiness) ? values_[between(0, values_.size() - 1)] : samples[at - echo];
  }
  for (Real& sample : samples) {
    if (wishes.rounding) sample += static_cast<Real>(between(0, u64{1} << 50U)) * 0x1p-53L;
    if (has_nans && one_in(150)) sample = NAN;
  }
  return samples;
}

TestStream Dice::stream(const StreamWishes& wishes) {
  TestStream stream{.type = static_cast<SampleType>(between(wishes.rounding ? 8 : 0, 9)), .labelled = one_in(3)};
  if (wishes.plane) {
    stream.type = static_cast<SampleType>(one_in(4) ? between(0, 1) : between(2, 3));
    const u64 columns = one_in(2) ? 8 * between(2, one_in(3) ? 40 : 10) : between(16, one_in(3) ? 300 : 40);
    stream.axes = {{"a", between(8, one_in(3) ? 150 : 30), one_in(2)}, {"b", columns, one_in(2)}};
  }
  choose_values(stream.type, wishes);
  const u64 rank = wishes.plane ? 0 : between(wishes.least_axes, 3);
  const u64 long_axis = between(0, rank + 1);
  for (u64 axis = 0; axis < rank; ++axis) {
    stream.axes.push_back(
        {std::string(1, static_cast<char>('a' + axis)), between(1, axis == long_axis ? 300 : 6), one_in(2)});
  }
  const u64 most_frames = std::clamp<u64>(wishes.samples / stream.cells(), 3, wishes.samples / 10);
  u64 next = std::array<u64, 4>{0, 0, between(1, 200), (u64{1} << 32U) - between(0, 50)}.at(between(0, 3));
  for (u64 left = one_in(2) ? 1 : between(2, 4); left > 0; --left) {
    const bool restarts = !stream.segments.empty() && one_in(4);
    const u64 frames = between(1, one_in(4) ? 3 : most_frames);
    stream.segments.push_back({restarts ? 0 : next, samples(stream, frames, wishes), restarts});
    next = stream.segments.back().first + frames + between(1, one_in(2) ? 2 : 70);
  }
  return stream;
}

Real Dice::level() {
  const Real value = values_[between(0, values_.size() - 1)];
  return std::abs(value) < 0x1p40L && one_in(4) ? value - 0.125 : value;
}

std::vector<u64> Dice::block_sizes(const TestStream& stream) {
  return {stream.frames_in(stream.segments[0]) < 100 ? 1 : between(2, 9), between(2, 150), 500};
}

std::string typed(Real value) {
  return value == std::floor(value) ? fmt::format("{}", static_cast<i128>(value))
                                    : fmt::format("{}", static_cast<double>(value));
}

std::string typed(const std::vector<Real>& values) {
  std::string list;
  for (const Real value : values) list += typed(value) + ",";
  return "[" + list + "]";
}

void for_random_cases(const std::function<size_t(Dice&)>& test, u64 fewer_by) {
  const char* wanted = std::getenv("SLUICE_TEST_CASES");
  const u64 cases = ceil_div(wanted != nullptr ? std::stoull(wanted) : 150, fewer_by);
  size_t compared = 0;
  for (u64 seed = 1; seed <= cases && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    compared += test(dice);
  }
  EXPECT_GT(compared, cases);
}

}  // namespace sluice::test
