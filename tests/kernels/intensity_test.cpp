// The total power of some planes, against plain loops.
#include "sluice/kernels/intensity/intensity.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

TEST_P(Kernel, TotalPower) {
  for_cases([](KernelCase& test) {
    const auto amplitude = static_cast<Amplitude>(test.between(0, 2));
    const u64 parts = amplitude == Amplitude::complex ? 2 : 1;
    const u64 columns = test.size_up_to(test.one_in(4) ? 3000 : 100);
    SeriesArray input{test.between(1, 1 + (3000 / columns)), test.between(1, 4), columns * parts};
    const SteppedSamples samples(test, test.any_type(), input.size());
    input.values = samples.values;
    const u64 chosen = test.between(1, (u64{1} << input.length) - 1);
    const DeviceArray output =
        test.output(size_of(samples.reader.type) <= 4 ? test.float_type() : SampleType::float64, input.outer * columns);
    add_powers(test.queue(),
               {samples.reader, {output.type, output.data}, input.outer, input.length, columns, chosen, amplitude});

    Values expected(output.count);
    for_each_index(input.outer, input.length, input.inner, [&](u64 row, u64 plane, u64 part) {
      const Real value = input.at(row, plane, part);
      if ((chosen >> plane) % 2 == 1)
        expected[(row * columns) + (part / parts)] += amplitude == Amplitude::none ? value : value * value;
    });
    test.expect(output, expected);
  });
}

}  // namespace
}  // namespace sluice::test
