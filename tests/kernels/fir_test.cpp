// FIR filters, summed directly and by FFT, against plain loops.
#include "sluice/kernels/fir/fft_fir.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

// Long or wide, with many taps or many records, but never all at once.
FirShape random_fir_shape(KernelCase& test) {
  const std::array<FirShape, 6> most{
      {{2, 9000, 3, 20}, {1, 12, 2, 6500}, {1, 100, 260, 12}, {1, 4, 230, 170}, {300, 20, 2, 40}, {3, 90, 60, 30}}};
  const FirShape& limit = most.at(test.between(0, most.size() - 1));
  const u64 taps = test.between(1, limit.taps);
  return {test.between(1, limit.outer), test.between(1, limit.length) + taps - 1, test.between(1, limit.inner), taps};
}

Values filtered(const FirShape& shape, const Values& samples, const Values& taps) {
  return tabulate(shape.outer, shape.outputs(), shape.inner, [&](u64 outer, u64 at, u64 series) {
    const Real* newest = &samples[(((outer * shape.length) + at + taps.size() - 1) * shape.inner) + series];
    Real sum = 0;
    for (u64 tap = 0; tap < taps.size() && !std::isnan(sum); ++tap) sum += taps[tap] * *(newest - (tap * shape.inner));
    return sum;
  });
}

TEST_P(Kernel, Fir) {
  for_cases([](KernelCase& test) {
    const FirShape shape = random_fir_shape(test);
    const SteppedSamples input(test, test.any_type(), shape.outer * shape.length * shape.inner);
    const Values taps = test.numbers(SampleType::int8, shape.taps, 5);
    const bool in_reals = is_float(input.reader.type) || test.one_in(4);
    const ValueType type =
        in_reals ? ValueType::float64 : integers_of((8 * size_of(input.reader.type)) + test.between(0, 40));
    Values expected = filtered(shape, input.values, taps);
    const DeviceArray output =
        test.output(in_reals ? test.float_type() : static_cast<SampleType>(test.between(0, 7)), expected.size());
    const DeviceArray clamped = test.counters();
    const std::byte* weights = visit_value_type(type, [&]<class Value>(Value) {
      return reinterpret_cast<std::byte*>(test.upload_items(std::vector<Value>(taps.begin(), taps.end())));
    });
    run_fir(test.queue(), {input.reader, type, weights, shape, {output.type, output.data, clamped.as<u64>()}});
    for (Real& sum : expected) sum = output.type == SampleType::float32 ? static_cast<float>(sum) : sum;
    test.expect(clamped, {clamp_to(output.type, expected)});
    test.expect(output, expected);
  });
}

TEST_P(Kernel, FirRoundsEachSumOnceAndInOrder) {
  for_cases(
      [](KernelCase& test) {
        const FirShape shape = random_fir_shape(test);
        const auto thirds = [&](u64 count) {
          std::vector<double> numbers(count);
          for (double& number : numbers) number = static_cast<double>(test.between(1, 999)) / 3;
          return numbers;
        };
        const std::vector<double> samples = thirds(shape.outer * shape.length * shape.inner);
        const std::vector<double> taps = thirds(shape.taps);
        const DeviceArray output = test.output(SampleType::float64, shape.outer * shape.outputs() * shape.inner);
        run_fir(test.queue(), {{output.type, test.upload(std::as_bytes(std::span(samples)))},
                               ValueType::float64,
                               test.upload(std::as_bytes(std::span(taps))),
                               shape,
                               {output.type, output.data}});
        test.expect(output, tabulate(shape.outer, shape.outputs(), shape.inner, [&](u64 outer, u64 at, u64 series) {
                      const u64 newest = (outer * shape.length) + at + shape.taps - 1;
                      double sum = 0;
                      for (u64 tap = 0; tap < shape.taps; ++tap)
                        sum = std::fma(taps[tap], samples[((newest - tap) * shape.inner) + series], sum);
                      return sum;
                    }));
      },
      10);
}

TEST_P(Kernel, FirByFft) {
  for_cases(
      [](KernelCase& test) {
        const FirShape shape = random_fir_shape(test);
        const SampleType type = test.one_in(3) ? SampleType::float32 : test.any_type();
        Values samples = test.numbers(type, shape.outer * shape.length * shape.inner);
        if (is_float(type) && shape.outputs() > 1) samples.front() = kNan;
        const Values taps = test.numbers(SampleType::int8, shape.taps, 5);
        const FftFirSize size = FftFirSize::of(shape.taps, test.one_in(2) ? shape.outputs() : kUnbounded);
        const DeviceArray output = test.output(test.one_in(4) ? SampleType::float64 : SampleType::float32,
                                               shape.outer * shape.outputs() * shape.inner);
        const FftFir fir({taps.begin(), taps.end()}, size, type, output.type, test.queue().on_gpu());
        fir.run(test.queue(),
                {test.upload(type, samples).samples(), shape, test.between(0, size.batch() - 1), output.data,
                 test.upload(fir.constants()), test.scratch_for_each_thread(fir.scratch_bytes())});
        test.expect(output, filtered(shape, samples, taps), output.type == SampleType::float32 ? 1e-4 : 1e-12);
      },
      10);
}

}  // namespace
}  // namespace sluice::test
