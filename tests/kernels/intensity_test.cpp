// The total power of some planes, against plain loops.
#include "sluice/kernels/intensity/intensity.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

TEST_P(Kernel, TotalPower) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const auto amplitude = static_cast<Amplitude>(test.between(0, 2));
    const u64 parts = amplitude == Amplitude::complex ? 2 : 1;
    const u64 columns = test.size_up_to(100);
    SeriesArray input{test.between(1, 20), test.between(1, 4), columns * parts};
    input.values = test.numbers_and_nans(type, input.size());
    const u64 chosen = test.between(1, (u64{1} << input.length) - 1);
    const DeviceArray output = test.output(test.float_type(), input.outer * columns);
    const auto launch = [&]<class T>(T* to) {
      run_grid(test.queue(), {input.outer, columns},
               TotalPower<T>{test.upload(type, input.values).samples(), to, input.length, columns, chosen, amplitude});
    };
    output.type == SampleType::float32 ? launch(output.as<float>()) : launch(output.as<double>());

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
