// Dechirped power spectra, seen through the spike search, against the definition of the Fourier transform.
// tests/end_to_end/support/chirp_reference.py has the plain loops of the other four searches.
#include <set>

#include "sluice/kernels/chirp/chirp_bank.hpp"
#include "sluice/kernels/chirp/gamma_tail.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

constexpr u32 kChirpSpan = 4096;

// Over their mean.
Values plain_powers(const std::vector<Complex>& series, const ChirpPair& pair, u64 spectrum) {
  std::vector<Complex> dechirped;
  for (u64 time = spectrum * pair.length; time < (spectrum + 1) * pair.length; ++time)
    dechirped.push_back(series[time] * phasor(-pair.turns * static_cast<double>(time * time)));
  Values powers;
  for (const Complex bin : plain_dft(dechirped)) powers.push_back(std::norm(bin));
  const Real mean = sum_of(powers) / pair.length;
  for (Real& power : powers) power /= mean;
  return powers;
}

// A sample with a NaN counts as 0.
std::vector<Complex> upright_series(const Values& samples, const ChirpSeries& series) {
  std::vector<Complex> values;
  for (u64 time = 0; time < kChirpSpan; ++time) {
    const Complex value = complex_at(samples, (time * series.count) + series.index);
    const Complex upright = series.inverted ? std::conj(value) : value;
    values.push_back(std::isnan(value.real() + value.imag()) ? 0 : upright);
  }
  return values;
}

TEST_P(Kernel, StrongestBinOfEachDechirpedSpectrum) {
  for_cases(
      [](KernelCase& test) {
        const SampleType type = test.one_in(2) ? SampleType::int8 : SampleType::float32;
        const u64 count = test.between(1, 2);
        const Values samples = test.numbers_and_nans(type, 2 * count * kChirpSpan);
        const ChirpSeries series{test.upload(type, samples).samples(), test.between(0, count - 1), count,
                                 test.one_in(2)};
        const u32 length = 1U << test.between(5, 7);
        std::vector<ChirpPair> pairs;
        for (u32 number = 0; number < 2; ++number)
          pairs.push_back({(static_cast<double>(test.between(0, 2000)) - 1000) * 1e-8, number, length});

        // With no threshold, every spectrum reports its strongest bin.
        const std::array lengths{LengthTests{.length = length, .pairs = pairs.size(), .spikes = PeakTest{}}};
        const ChirpBank bank(kChirpSpan, lengths, 1, test.queue().on_gpu());
        std::byte* scratch = test.scratch(bank.scratch_bytes() + (bank.worker_bytes() * test.queue().crew().threads()));
        const Memory page = test.device().allocate_shared(bank.page_bytes());
        bank.load(test.queue(), series, scratch);
        bank.search(test.queue(), pairs, {}, {scratch, test.upload(bank.constants()), {page.get(), bank.page_bytes()}});
        test.queue().finish();
        const ChirpResults results = bank.results_in({page.get(), bank.page_bytes()});

        const std::vector<Complex> values = upright_series(samples, series);
        std::set<std::pair<u64, u64>> spectra;
        for (const Finding& spike : results.findings) {
          const u64 pair = ReportOrder::pair_of(spike.standing.order);
          const Values powers = plain_powers(values, pairs.at(pair), spike.place);
          const Real strongest = *std::max_element(powers.begin() + 1, powers.end());
          test.expect(Values{spike.peak, powers.at(spike.bin)}, {strongest, strongest}, 1e-4);
          EXPECT_TRUE(spectra.emplace(pair, spike.place).second);
        }
        EXPECT_EQ(spectra.size(), pairs.size() * kChirpSpan / length);
      },
      25);
}

// For a whole shape it is the chance of fewer Poisson events than that.
TEST(GammaTail, IsThePlainSumAndHasAnInverse) {
  for (const int shape : {1, 2, 7, 60}) {
    for (const double level : {shape + 1.5, 3.0 * shape, 900.0}) {
      Real sum = 0;
      Real term = 1;
      for (int events = 0; events < shape; term *= level / ++events) sum += term;
      const double expected = static_cast<double>(std::log(sum)) - level;
      EXPECT_NEAR(GammaTail(shape).log_chance(level), expected, 1e-9);
      EXPECT_NEAR(GammaTail(shape).level_with(expected), level, 1e-6);
    }
  }
}

}  // namespace
}  // namespace sluice::test
