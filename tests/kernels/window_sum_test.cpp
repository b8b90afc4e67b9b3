// Window sums and trapezoids, against plain loops that add in the promised order.
#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/window_sum/trapezoid.hpp"
#include "tests/reference/window_sums.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

u64 any_window(KernelCase& test, u64 length) {
  return test.between(1, std::min(length, std::array<u64, 4>{6, 40, 700, length}.at(test.between(0, 3))));
}

WindowSum draw_sum(KernelCase& test) {
  WindowSum sum{.type = test.one_in(2) ? test.float_type() : test.any_type(),
                .rank = static_cast<u32>(test.between(1, 4)),
                .first_frame = test.between(0, 100000)};
  u64 room = test.one_in(3) ? 70000 : 8000;
  const u64 start = test.between(0, sum.rank - 1);
  for (u32 drawn = 0; drawn < sum.rank; ++drawn) {
    const u64 index = (start + drawn) % sum.rank;
    SumAxis& axis = sum.axes[index];
    axis.length =
        drawn + 1 == sum.rank ? test.between(ceil_div(room, 4), room) : test.size_up_to(std::min<u64>(room, 150));
    room /= axis.length;
    axis.window = test.one_in(4) ? 1 : any_window(test, axis.length);
    axis.wraps = index > 0 && test.one_in(2);
  }
  return sum;
}

TEST_P(Kernel, WindowSumsFollowTheirOrder) {
  for_cases(
      [](KernelCase& test) {
        WindowSum sum = draw_sum(test);
        Values values = rough_numbers(test, sum.type, sum.elements());
        SampleReader reader(sum.type, test.upload(sum.type, values).data);
        if (!sum.may_overflow() && test.one_in(4)) {
          SteppedSamples stepped(test, sum.type, sum.elements());
          std::tie(reader, values, sum.type) = std::tie(stepped.reader, stepped.values, stepped.reader.type);
        }
        SCOPED_TRACE(describe(sum));
        const Values expected = plain_window_sums(sum, std::move(values));
        const DeviceArray output = test.output(sum.sum_type(), expected.size());
        const DeviceArray overflow = test.upload(SampleType::uint32, {0});
        window_sum(test.queue(), sum, {reader, output.data, test.scratch(sum.scratch_bytes()), overflow.as<u32>()});
        test.expect(output, expected);
        test.expect(overflow, {0});
      },
      1);
}

TEST_P(Kernel, TrapezoidIsTwoWindowSums) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const u64 inner = test.one_in(2) ? 1 : test.size_up_to(80);
    const u64 rise = any_window(test, 1 + (5000 / inner));
    const u64 lag = rise + test.between(0, 40);
    const double loss = test.one_in(2) ? 0 : 1 / static_cast<double>(test.between(2, 500));
    const u64 heights = test.between(1, 8000 / inner);
    const u64 first = test.between(0, 100000);
    SeriesArray input{test.size_up_to(3), heights + rise + lag - 1, inner};
    input.values = is_float(type) ? rough_numbers(test, type, input.size()) : test.numbers(type, input.size(), 24);
    SCOPED_TRACE(std::string(name_of(type)) + ", rise " + std::to_string(rise) + ", inner " + std::to_string(inner));
    const TrapezoidFilter filter({type, 8 * size_of(type), inner, rise, lag, loss}, input.outer,
                                 input.length + test.between(0, 99), test.queue().on_gpu());
    const DeviceArray output = test.output(real_type_for(type), input.outer * heights * inner);
    filter.run(test.queue(), {{type, test.upload(type, input.values).data},
                              input.outer,
                              input.length,
                              first,
                              output.data,
                              test.scratch(filter.scratch_bytes())});

    const SeriesArray sums = plain_sums_along<double>(input, {input.length, rise}, first);
    const SeriesArray areas = plain_sums_along<double>(sums, {sums.length, lag}, first);
    test.expect(output,
                tabulate(input.outer, heights, inner,
                         [&](u64 row, u64 at, u64 series) {
                           double height = static_cast<double>(sums.at(row, at + lag, series)) -
                                           static_cast<double>(sums.at(row, at, series));
                           if (loss != 0) height += loss * static_cast<double>(areas.at(row, at, series));
                           return height / static_cast<double>(rise);
                         }),
                output.type == SampleType::float32 ? 1e-7 : 0);
  });
}

}  // namespace
}  // namespace sluice::test
