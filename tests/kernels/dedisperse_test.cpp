// Dedispersion, from spectra to trials, against plain loops along the cold-plasma law.
#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/kernels/dedisperse/turn.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

struct DispersedBand {
  static constexpr double kFrameSeconds = 0.001;

  std::vector<double> megahertz;
  std::vector<double> dms;

  DispersedBand(Dice& dice, u64 channels, u64 trials, double dm_step) {
    const double step = (dice.one_in(2) ? 300.0 : -300.0) / static_cast<double>(channels);
    for (u64 channel = 0; channel < channels; ++channel)
      megahertz.push_back(1400 + (step * static_cast<double>(channel)));
    for (u64 trial = 0; trial < trials; ++trial) dms.push_back(dm_step * static_cast<double>(trial));
  }

  // In frames, behind the highest frequency.
  [[nodiscard]] double delay(u64 trial, u64 channel) const {
    const double highest = std::max(megahertz.front(), megahertz.back());
    return kDispersionConstant * dms[trial] * (std::pow(megahertz[channel], -2) - std::pow(highest, -2)) /
           kFrameSeconds;
  }
  [[nodiscard]] Dispersion dispersion() const { return {megahertz, kFrameSeconds, kDispersionConstant}; }
};

// A track with holes is scaled to the noise of a whole one. One that runs past the input is a NaN.
Real plain_track_sum(const SeriesArray& spectra, u64 frame, const std::vector<u64>& delays) {
  Values numbers;
  for (u64 channel = 0; channel < spectra.inner; ++channel) {
    if (frame + delays[channel] >= spectra.length) return kNan;
    const Real value = spectra.at(0, frame + delays[channel], channel);
    if (!std::isnan(value)) numbers.push_back(value);
  }
  return sum_of(numbers) * std::sqrt(static_cast<Real>(spectra.inner) / static_cast<Real>(numbers.size()));
}

TEST_P(Kernel, Dedispersion) {
  for_cases([](KernelCase& test) {
    const u64 channels = 1 + test.size_up_to(50);
    const u64 trials = test.size_up_to(40);
    const DispersedBand band(test, channels, trials, 1.7);
    std::vector<std::vector<u64>> delays(trials);
    std::vector<u64> sweeps;
    for (u64 trial = 0; trial < trials; ++trial) {
      for (u64 channel = 0; channel < channels; ++channel)
        delays[trial].push_back(std::llround(band.delay(trial, channel)));
      sweeps.push_back(std::ranges::max(delays[trial]));
    }
    const SampleType type = test.one_in(2) ? SampleType::float32 : test.any_type();
    const u64 frames = test.between(1, 300);
    SeriesArray spectra{1, frames + test.between(0, sweeps.back()), channels};
    spectra.values = test.numbers_and_nans(type, spectra.size());

    const TrackSums sums(band.dispersion().exact_sums(band.dms), channels, frames + sweeps.back(),
                         test.between(40, 300));
    std::byte* scratch = test.scratch(sums.scratch_bytes());
    const TrackInput rows = sums.input(test.queue(), scratch);
    const AnySamples samples = test.upload(type, spectra.values).samples();
    for (const bool weights : {false, true}) {
      run_grid(test.queue(), {ceil_div(channels, kTurnedTogether), frames + sweeps.back()},
               SpectraToRows{samples, size_of(type), spectra.length, channels, channels, rows, weights});
    }
    const DeviceArray output = test.output(SampleType::float32, frames * trials);
    sums.sum(test.queue(), frames, test.upload(sums.constants()), scratch,
             [&](const TrackResults& results, u64 first, u64 count) {
               run_grid(test.queue(), {ceil_div(count, kTurnedTogether), trials},
                        RowsToFrames{results, test.upload_items(sweeps), count, spectra.length - first,
                                     output.as<float>() + (first * trials), trials});
             });
    test.expect(
        output,
        tabulate(1, frames, trials,
                 [&](u64 /*outer*/, u64 frame, u64 trial) { return plain_track_sum(spectra, frame, delays[trial]); }),
        1e-6);
  });
}

// Two roundings of up to half a frame, and the tilt of a shared subband, which is under half of a pulse's own smearing.
TEST(Dispersion, SubbandsTakeEachChannelOnceAndNearItsDelay) {
  Dice dice(1);
  for (const u64 channels : {100, 256, 333}) {
    const DispersedBand band(dice, channels, 300, 1.3);
    const std::vector<SumLevel> levels = band.dispersion().quick_sums(band.dms);
    ASSERT_EQ(levels.size(), 2);
    for (u64 trial = 0; trial < band.dms.size(); ++trial) {
      const double smear = std::hypot(1, band.dispersion().sweep(band.dms[trial]) / static_cast<double>(channels));
      u64 channel = 0;
      for (const ShiftedRow& subband : levels[1][trial]) {
        for (const ShiftedRow& term : levels[0][subband.row]) {
          ASSERT_EQ(term.row, channel);
          ASSERT_NEAR(static_cast<double>(subband.shift + term.shift), band.delay(trial, channel++), 1 + (smear / 2));
        }
      }
      ASSERT_EQ(channel, channels);
    }
  }
}

}  // namespace
}  // namespace sluice::test
