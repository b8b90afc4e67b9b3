// Long sums that are carried from job to job, against plain loops.
#include "sluice/kernels/integrate/integrate.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

Values plain_integrals(const SeriesArray& input, const IntegrationShape& shape, u64 sums) {
  return tabulate(1, sums, shape.columns, [&](u64 /*outer*/, u64 sum, u64 column) {
    const u64 begin = (sum * shape.length) + (sum / shape.sums_between_skips * shape.skip);
    const u64 rows = std::min(shape.length, input.length - begin);
    const Values numbers = input.numbers_in(0, begin, begin + rows, column);
    if (!shape.fills && numbers.size() < rows) return kNan;
    return sum_of(numbers) * static_cast<Real>(rows) / static_cast<Real>(numbers.size());
  });
}

IntegrationShape draw_integration(KernelCase& test) {
  const u64 length = test.size_up_to(test.one_in(3) ? 5000 : 150);
  return {.type = test.any_type(),
          .sum_type = test.float_type(),
          .compensated = test.one_in(2),
          .columns = test.size_up_to(length > 150 ? 2 : 40),
          .length = length,
          .fills = test.one_in(2)};
}

void expect_integrals(KernelCase& test, const IntegrationShape& shape, u64 length, u64 least_rows, u64 most_rows) {
  SeriesArray input{1, length, shape.columns};
  input.values = test.numbers_and_nans(shape.type, input.size());
  const Integrator integrator(shape, most_rows);
  const DeviceArray samples = test.upload(shape.type, input.values);
  const u64 sums = ceil_div(input.length, shape.length);
  const DeviceArray output = test.output(shape.sum_type, sums * shape.columns);
  std::byte* scratch = test.scratch(integrator.scratch_bytes());
  for (u64 begin = 0, end = 0; begin < input.length; begin = end) {
    end = std::min(begin + test.between(least_rows, most_rows), input.length);
    integrator.run(test.queue(),
                   {SampleReader(shape.type, samples.data).after(begin * shape.columns), scratch,
                    output.data + (begin / shape.length * shape.columns * size_of(shape.sum_type)), begin, end,
                    /*starts_afresh=*/begin == 0, /*cuts_short=*/end == input.length});
  }
  test.expect(output, plain_integrals(input, shape, sums), 1e-6);
}

void expect_integrals_between_skips(KernelCase& test, IntegrationShape shape, u64 stretches, u64 sums_of_each) {
  shape.sums_between_skips = sums_of_each;
  shape.skip = test.between(1, 9);
  const u64 sums = stretches * shape.sums_between_skips;
  SeriesArray input{1, (sums * shape.length) + (stretches * shape.skip), shape.columns};
  input.values = test.numbers_and_nans(shape.type, input.size());
  const Integrator integrator(shape, sums * shape.length);
  const DeviceArray output = test.output(shape.sum_type, sums * shape.columns);
  integrator.run(test.queue(), {{shape.type, test.upload(shape.type, input.values).data},
                                test.scratch(integrator.scratch_bytes()),
                                output.data,
                                0,
                                sums * shape.length});
  test.expect(output, plain_integrals(input, shape, sums), 1e-6);
}

TEST_P(Kernel, IntegrationInJobsOfAnySize) {
  for_cases([](KernelCase& test) {
    const IntegrationShape shape = draw_integration(test);
    const u64 length = test.between(1, 4 * shape.length);
    expect_integrals(test, shape, length, 1, test.between(ceil_div(length, 8), length));
  });
}

// A GPU's threads take several columns each only where there is work for all of them.
TEST_P(Kernel, IntegrationOfManyShortSums) {
  for_cases(
      [](KernelCase& test) {
        IntegrationShape shape = draw_integration(test);
        shape.columns = test.one_in(3) ? test.between(64, 3000) : test.size_up_to(70);
        shape.length = 2;
        const u64 rows = 2 * (2 + ((u64{1} << 19U) / shape.columns));
        if (test.one_in(2)) return expect_integrals(test, shape, (2 * rows) + 2, rows + 1, rows + 1);
        expect_integrals_between_skips(test, shape, ceil_div(rows, 2 * 7), 7);
      },
      75);
}

TEST_P(Kernel, IntegrationPassesOverSkippedRows) {
  for_cases(
      [](KernelCase& test) {
        const IntegrationShape shape = draw_integration(test);
        const u64 stretches = test.between(1, 3);
        expect_integrals_between_skips(test, shape, stretches, test.between(1, 2));
      },
      6);
}

}  // namespace
}  // namespace sluice::test
