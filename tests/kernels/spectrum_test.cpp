// Spectra and polyphase filterbanks, against the definition of the Fourier transform.
#include "sluice/kernels/spectrum/spectrum.hpp"
#include "sluice/kernels/base/real_type.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

double plain_taper(const SpectrumShape& shape, u64 frame) {
  const double turn = static_cast<double>(frame) / static_cast<double>(shape.frames_read());
  const auto cosine = [&](double harmonic) { return phasor(harmonic * turn).real(); };
  const std::array tapers{1.0, 0.5 - (0.5 * cosine(1)), 0.54 - (0.46 * cosine(1)),
                          0.42 - (0.5 * cosine(1)) + (0.08 * cosine(2)),
                          0.35875 - (0.48829 * cosine(1)) + (0.14128 * cosine(2)) - (0.01168 * cosine(3))};
  const double angle = std::numbers::pi * static_cast<double>(shape.taps) * (turn - 0.5);
  return tapers.at(static_cast<size_t>(shape.taper)) * (shape.taps == 1 || angle == 0 ? 1 : std::sin(angle) / angle);
}

void append_plain_spectrum(const SpectrumShape& shape, const Values& samples, u64 spectrum, u64 series,
                           Values& output) {
  std::vector<Complex> folded(shape.length);
  for (u64 frame = 0; frame < shape.frames_read(); ++frame) {
    const u64 at = (((spectrum * shape.stride) + frame) * shape.series) + series;
    const Complex sample = shape.complex ? complex_at(samples, at) : static_cast<double>(samples[at]);
    folded[frame % shape.length] += plain_taper(shape, frame) * sample;
  }
  std::vector<Complex> bins = shape.complex ? swap_halves(plain_dft(folded)) : plain_dft(folded);
  bins.resize(shape.bins());
  std::ranges::rotate(bins, bins.end() - static_cast<i64>(shape.rotation));
  for (const Complex bin : bins) {
    output.push_back(shape.as_power ? std::norm(bin) : bin.real());
    if (!shape.as_power) output.push_back(bin.imag());
  }
}

void check_spectra(KernelCase& test, const SpectrumShape& shape, u64 spectra) {
  const u64 frames = ((spectra - 1) * shape.stride) + shape.frames_read();
  const Values samples = test.numbers(shape.type, frames * shape.series * (shape.complex ? 2 : 1));
  Values expected;
  for (u64 row = 0; row < spectra * shape.series; ++row)
    append_plain_spectrum(shape, samples, row / shape.series, row % shape.series, expected);
  const Spectrometer spectrometer(shape, test.queue().on_gpu());
  const DeviceArray output = test.output(real_type_for(shape.type), expected.size());
  spectrometer.run(test.queue(), {{shape.type, test.upload(shape.type, samples).data},
                                  test.upload(spectrometer.weights()),
                                  test.scratch_for_each_thread(spectrometer.scratch_bytes()),
                                  output.data,
                                  spectra});
  test.expect(output, expected, output.type == SampleType::float32 ? 1e-5 : 1e-12);
}

TEST_P(Kernel, Spectra) {
  for_cases(
      [](KernelCase& test) {
        const u64 length = 2 * test.between(2, 40);
        check_spectra(
            test,
            {test.any_type(), test.one_in(2), test.size_up_to(9), length, test.between(1, 4), test.between(1, length),
             static_cast<Taper>(test.between(0, 4)), test.one_in(2), test.one_in(2) ? 0 : test.between(1, length / 2)},
            test.between(1, 6));
      },
      8);
}

// On the CPU these have an FFT of their own.
TEST_P(Kernel, LongComplexSpectra) {
  for_cases(
      [](KernelCase& test) {
        const u64 length = 1024 * test.between(1, 2);
        check_spectra(
            test, {.type = SampleType::float32, .complex = true, .length = length, .stride = length, .as_power = false},
            1);
      },
      40);
}

}  // namespace
}  // namespace sluice::test
