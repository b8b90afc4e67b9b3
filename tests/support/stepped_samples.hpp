// Random samples behind random steps, for the tests of kernels that take a SampleReader.
#pragma once

#include "sluice/kernels/device/sample_reader.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {

// A step on this type, with small levels. It is applied to `values` too.
inline SampleStep random_step(KernelCase& test, ValueType type, Values& values) {
  const bool cuts = test.one_in(2);
  const u64 period = test.size_up_to(70);
  SampleStep step{cuts ? SampleStep::Kind::cut : SampleStep::Kind::subtract, type,
                  type == (cuts ? ValueType::int32 : ValueType::float32) && test.one_in(2), nullptr, Divisor(period)};
  Values levels = test.numbers(SampleType::int8, period);
  for (u64 more = 0; more < SampleStep::kLevelsRepeated; ++more) levels.push_back(levels[more]);
  visit_value_type(step.has_double_levels ? ValueType::float64 : type, [&]<class Value>(Value) {
    step.levels = test.upload(std::as_bytes(std::span<const Value>(std::vector<Value>(levels.begin(), levels.end()))));
  });
  for (u64 at = 0; at < values.size(); ++at) {
    if (!cuts) values[at] -= levels[at % period];
    if (cuts && values[at] <= levels[at % period]) values[at] = 0;
  }
  return step;
}

struct SteppedSamples {
  SampleReader reader;
  Values values;  // after the steps

  // They start at any alignment. Integers that are stored have up to `bits`.
  SteppedSamples(KernelCase& test, SampleType stored, u64 count, u64 bits = 7) {
    const u64 skipped = test.between(0, 17);
    values = test.numbers_and_nans(stored, skipped + count, is_float(stored) ? 7 : bits);
    reader = {stored, test.upload(stored, values).data};
    for (u64 left = test.between(0, 3); left != 0; --left) {
      if (!is_float(reader.type) && stored <= SampleType::uint16 && !test.one_in(3)) {
        add_step(test, ValueType::int32, SampleType::int32);
      } else if (reader.type != SampleType::float64 && (stored <= SampleType::uint16 || is_float(stored))) {
        add_step(test, ValueType::float32, SampleType::float32);
      }
    }
    if (test.one_in(8)) add_step(test, ValueType::float64, SampleType::float64);
    reader = reader.after(skipped);
    values.erase(values.begin(), values.begin() + static_cast<i64>(skipped));
  }

 private:
  void add_step(KernelCase& test, ValueType on, SampleType result) {
    reader.steps.add(random_step(test, on, values));
    reader.type = result;
  }
};

// Holds the values to what the type can, and returns how many it changed.
inline Real clamp_to(SampleType type, Values& values) {
  const auto [lowest, highest] = visit_sample_type(type, []<class T>(T) {
    return std::pair<Real, Real>(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
  Real count = 0;
  for (Real& value : values) {
    count += value < lowest || value > highest ? 1 : 0;
    value = std::clamp(value, lowest, highest);
  }
  return count;
}

}  // namespace sluice::test
