// Reading through steps, and writing with clamps, against plain loops.
#include "sluice/kernels/elementwise/elementwise.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

TEST_P(Kernel, ElementwisePass) {
  for_cases([](KernelCase& test) {
    const SteppedSamples input(test, test.any_type(), test.size_up_to(5000), 20);
    const SampleType type = input.reader.type;
    const bool in_reals = is_float(type) || test.one_in(4);
    ValueType on = integers_of((8 * size_of(type)) + (test.one_in(2) ? 2 : 34));
    if (type == SampleType::int32 && test.one_in(2)) on = ValueType::int32;
    if (in_reals) on = size_of(type) <= 4 && test.one_in(2) ? ValueType::float32 : ValueType::float64;
    Values expected = input.values;
    const SampleStep step = test.one_in(4) ? SampleStep{.type = on} : random_step(test, on, expected);

    const SampleType result = in_reals ? test.float_type() : static_cast<SampleType>(test.between(0, 7));
    const u64 skipped = test.between(0, 3);
    std::byte* output = test.output(result, skipped + expected.size()).data + (skipped * size_of(result));
    const DeviceArray clamped = test.counters();
    run_elementwise(test.queue(), {input.reader, step, {result, output, clamped.as<u64>()}, expected.size()});
    test.expect(clamped, {clamp_to(result, expected)});
    test.expect(DeviceArray{result, output, expected.size()}, expected);
  });
}

TEST(Divisor, AgreesWithDivision) {
  Dice dice(1);
  for (u64 round = 0; round < 10000; ++round) {
    const u64 by = dice.between(1, u64{1} << dice.between(0, 31));
    const u64 number = (kUnbounded >> dice.between(0, 60)) - dice.between(0, 9);
    ASSERT_EQ(Divisor(by).quotient(number), number / by);
    ASSERT_EQ(Divisor(by).remainder(number), number % by);
    ASSERT_EQ(WideDivisor(by << 32U).remainder(number), number % (by << 32U));
  }
}

}  // namespace
}  // namespace sluice::test
