// Flattening the spectrum of each chunk, against the definition of the Fourier transform.
#include "sluice/kernels/smooth/smooth.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Each bin is divided by the root of the mean power of the `boxcar` bins around it. `frames` of the chunk are real.
std::vector<Complex> plainly_flattened(const std::vector<Complex>& chunk, u64 boxcar, u64 frames) {
  const std::vector<Complex> bins = swap_halves(plain_dft(chunk, 1));
  const auto length = static_cast<double>(chunk.size());
  std::vector<Complex> flat;
  for (u64 bin = 0; bin < bins.size(); ++bin) {
    const u64 first = std::min(saturating_sub(bin + 1, boxcar / 2), bins.size() - boxcar);
    double power = 0;
    for (const Complex other : std::span(bins).subspan(first, boxcar))
      power += std::norm(other) / static_cast<double>(boxcar);
    flat.push_back(power > 0 ? bins[bin] * std::sqrt(2 / power * static_cast<double>(frames) / length) / length : 0);
  }
  return plain_dft(swap_halves(flat));
}

TEST_P(Kernel, SmoothBaseline) {
  for_cases(
      [](KernelCase& test) {
        const SampleType type = test.one_in(2) ? test.float_type() : static_cast<SampleType>(test.between(0, 2));
        const u64 chunk = 2 * test.between(4, 50);
        const SmoothShape shape{type, test.between(1, 3), chunk, 2 * test.between(3, chunk / 2)};
        const u64 lead = test.between(0, chunk - 1);
        const u64 frames = test.between(chunk, 3 * chunk);
        const Values samples = test.numbers_and_nans(type, 2 * frames * shape.series);
        const BaselineSmoother smoother(shape, test.queue().on_gpu());
        const DeviceArray output = test.output(SampleType::float32, samples.size());
        smoother.run(test.queue(), {test.upload(type, samples).data,
                                    test.scratch_for_each_thread(smoother.scratch_bytes()), output.data, lead, frames});

        const Complex no_volts = type == SampleType::uint8 ? Complex(127.5, 127.5) : 0;
        Values expected(samples.size());
        for_each_index(1, ceil_div(lead + frames, chunk), shape.series, [&](u64 /*outer*/, u64 index, u64 series) {
          const u64 begin = saturating_sub(index * chunk, lead);
          const u64 end = std::min(((index + 1) * chunk) - lead, frames);
          std::vector<Complex> values(chunk);
          for (u64 frame = begin; frame < end; ++frame) {
            const Complex value = complex_at(samples, (frame * shape.series) + series) - no_volts;
            values[(lead + frame) % chunk] = std::isnan(value.real() + value.imag()) ? 0 : value;
          }
          values = plainly_flattened(values, shape.boxcar, end - begin);
          for (u64 frame = begin; frame < end; ++frame) {
            const u64 at = 2 * ((frame * shape.series) + series);
            expected[at] = values[(lead + frame) % chunk].real();
            expected[at + 1] = values[(lead + frame) % chunk].imag();
          }
        });
        test.expect(output, expected, 1e-4);
      },
      8);
}

}  // namespace
}  // namespace sluice::test
