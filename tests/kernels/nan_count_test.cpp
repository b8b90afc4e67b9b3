// Counting NaNs, against a plain loop.
#include "sluice/kernels/nan_count/nan_count.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

TEST_P(Kernel, NanCountAddsToItsTotalFromAnyOffset) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.float_type();
    Values values = test.numbers_and_nans(type, test.between(10, 5000));
    values[test.between(0, values.size() - 1)] = INFINITY;
    const DeviceArray samples = test.upload(type, values);
    const DeviceArray total = test.counters();
    Real expected = 0;
    for (u64 first = 0; first < 5; ++first) {
      count_nans(test.queue(), type, samples.data + (first * size_of(type)), values.size() - first, total.as<u64>());
      for (const Real value : std::span(values).subspan(first)) expected += std::isnan(value) ? 1 : 0;
      test.expect(total, {expected});
    }
  });
}

}  // namespace
}  // namespace sluice::test
