// From samples to the power spectra at one chirp rate: what comes before and after the FFT.
#pragma once

#include "sluice/kernels/chirp/power_search.hpp"
#include "sluice/kernels/spectrum/steps.hpp"

namespace sluice {

// Takes one series of a complex stream, as two planes in which a rising phase is a positive frequency.
struct SplitSeries {
  AnySamples samples;
  u64 series;
  u64 of_series;
  bool inverted;
  float* reals;
  float* imaginaries;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    constexpr float kLargest = std::numeric_limits<float>::max();
    for (u64 frame = first; frame < first + Lanes; ++frame) {
      const auto [real, imaginary] = samples.load<float, 2>(2 * ((frame * of_series) + series));
      const bool is_finite = std::abs(real) <= kLargest && std::abs(imaginary) <= kLargest;
      const float upright = inverted ? -imaginary : imaginary;
      reals[frame] = is_finite ? real : 0;
      imaginaries[frame] = is_finite ? upright : 0;
    }
  }
};

// The cosine and sine of some turns. It vectorises, as the library's do not, and is good to 4e-7.
SLUICE_HOST_DEVICE inline Pair<float> unit_phasor(double turns) {
  constexpr double kRounder = 0x1.8p52;
  const float half = 3.14159265F * static_cast<float>(turns - ((turns + kRounder) - kRounder));
  const float square = half * half;
  // Taylor's series for half the angle, which is within a quarter turn.
  float sine = -1.F / 39916800;
  for (const float term : {1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6, 1.F}) sine = (sine * square) + term;
  sine *= half;
  float cosine = 1.F / 479001600;
  for (const float term : {-1.F / 3628800, 1.F / 40320, -1.F / 720, 1.F / 24, -0.5F, 1.F})
    cosine = (cosine * square) + term;
  return {(cosine - sine) * (cosine + sine), 2 * sine * cosine};
}

// A row for each pair, of the samples from `first` on.
struct Dechirp {
  const float* reals;
  const float* imaginaries;
  const ChirpPair* pairs;
  u32 first;
  u32 samples;
  Pair<float>* out;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 pair, u64 column) const {
    const double turns = pairs[pair].turns;
    const u64 start = first + column;
    PerLane<Pair<float>, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const auto sample = static_cast<double>(static_cast<int>(start) + static_cast<int>(lane));
      const auto [cosine, sine] = unit_phasor(turns * (sample * sample));
      const float real = reals[start + lane];
      const float imaginary = imaginaries[start + lane];
      values[lane] = {(real * cosine) + (imaginary * sine), (imaginary * cosine) - (real * sine)};
    }
    store(values, out + (pair * samples) + column);
  }
};

// One long row in, and rows of `2^length_bits` out.
struct SquareBins {
  const Pair<float>* bins;
  u32 length_bits;
  u32 padding;  // after each row
  float* powers;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<float, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Pair<float> bin = bins[first + lane];
      values[lane] = (bin.first * bin.first) + (bin.second * bin.second);
    }
    store(values, powers + first + ((first >> length_bits) * padding));
  }
};

}  // namespace sluice
