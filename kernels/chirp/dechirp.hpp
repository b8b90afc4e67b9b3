// From samples to the power spectra at one chirp rate: what comes before and after the FFT.
#pragma once

#include "sluice/kernels/chirp/power_search.hpp"
#include "sluice/kernels/chirp/strands.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/spectrum/steps.hpp"
#include "sluice/kernels/spectrum/voltage.hpp"

namespace sluice {

inline constexpr u64 kStreamAhead = 4096;  // the bytes by which the CPU fetches ahead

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
      const auto [real, imaginary] = voltage_at<float>(samples, (frame * of_series) + series);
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
  float sine = -1.F / 39916800.F;
  for (const float term : {1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6, 1.F}) sine = (sine * square) + term;
  sine *= half;
  float cosine = 1.F / 479001600.F;
  for (const float term : {-1.F / 3628800, 1.F / 40320, -1.F / 720, 1.F / 24, -0.5F, 1.F})
    cosine = (cosine * square) + term;
  return {(cosine - sine) * (cosine + sine), 2 * sine * cosine};
}

SLUICE_HOST_DEVICE inline Pair<float> product(Pair<float> a, Pair<float> b) {
  return {(a.first * b.first) - (a.second * b.second), (a.first * b.second) + (a.second * b.first)};
}

// A row for each pair, of the samples from `first` on. Along a strand the phase's second difference is constant, so
// two products give each phasor from the one before.
struct Dechirp {
  static constexpr u32 kMostTerms = 16;  // the rounding then stays under 1e-5

  const float* reals;
  const float* imaginaries;
  const ChirpPair* pairs;
  u32 first;
  Strands strands;
  Pair<float>* out;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 strand) const {
    constexpr double kStep = Strands::kAcross;
    const ChirpPair pair = pairs[row];
    const u64 start = strands.start(strand);
    PerLane<float, Lanes> cosines;
    PerLane<float, Lanes> sines;
    PerLane<float, Lanes> step_cosines;
    PerLane<float, Lanes> step_sines;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const auto sample = static_cast<double>(static_cast<int>(first + start) + static_cast<int>(lane));
      const Pair<float> phasor = unit_phasor(-pair.turns * (sample * sample));
      const Pair<float> step = unit_phasor(-pair.turns * (kStep * ((2 * sample) + kStep)));
      cosines[lane] = phasor.first;
      sines[lane] = phasor.second;
      step_cosines[lane] = step.first;
      step_sines[lane] = step.second;
    }
    Pair<float>* to = out + (row * strands.length);
    for (u64 term = 0, at = start; term < strands.terms; ++term, at += Strands::kAcross) {
      prefetch(reals + first + at, kStreamAhead, Lanes * sizeof(float));
      prefetch(imaginaries + first + at, kStreamAhead, Lanes * sizeof(float));
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const Pair<float> phasor{cosines[lane], sines[lane]};
        const Pair<float> step{step_cosines[lane], step_sines[lane]};
        const Pair<float> turned = product({reals[first + at + lane], imaginaries[first + at + lane]}, phasor);
        const Pair<float> next = product(phasor, step);
        const Pair<float> next_step = product(step, {pair.bend_cosine, pair.bend_sine});
        to[at + lane] = {turned.first, turned.second};
        cosines[lane] = next.first;
        sines[lane] = next.second;
        step_cosines[lane] = next_step.first;
        step_sines[lane] = next_step.second;
      }
    }
  }
};

// One long row of quads in, and rows of `2^length_bits` out.
struct SquareBins {
  const float* bins;
  u32 length_bits;
  u32 padding;  // after each row
  float* powers;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 quad) const {
    const u64 first = kQuad * quad;
    const auto parts = load_quads<2 * kQuad * Lanes>(bins + (2 * first));
    float* to = powers + first + ((first >> length_bits) * padding);
    prefetch(to, kStreamAhead, sizeof(float) * kQuad * Lanes);
    PerLane<float, kQuad * Lanes> values;
    for (u64 bin = 0; bin < values.size(); ++bin)
      values[bin] = (parts[2 * bin] * parts[2 * bin]) + (parts[(2 * bin) + 1] * parts[(2 * bin) + 1]);
    store_quads(values, to);
  }
};

}  // namespace sluice
