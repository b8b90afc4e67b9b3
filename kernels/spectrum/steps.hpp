// What comes before and after the FFT. Both work on pairs: a complex value, or two real ones in a row.
#pragma once

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/lane_reader.hpp"

namespace sluice {

template <class Real>
struct alignas(2 * sizeof(Real)) Pair {
  Real first;
  Real second;
};

// In place of a sample type: real samples that come through fused steps, and are then worked on as Reals.
template <class Real>
struct ThroughSteps;

template <class T>
struct FoldInput {
  using Real = RealFor<T>;
  using Samples = const T*;
};
template <class Stepped>
struct FoldInput<ThroughSteps<Stepped>> {
  using Real = Stepped;
  using Samples = LaneReader;
};

// Gathers one series' samples into a row, weights them, and adds the taps, earliest first.
template <class T>
struct FoldTaps {
  using Real = FoldInput<T>::Real;
  static constexpr u32 kGpuLanes = 4;

  FoldInput<T>::Samples samples;
  const Real* weights;
  Pair<Real>* rows;
  u64 pitch;
  u64 pairs;  // in a tap
  u64 taps;
  u64 first_row;  // rows are numbered by spectrum, then series
  u64 series;
  // The samples from one of each to the next.
  u64 spectrum_step;
  u64 series_step;
  u64 pair_step;
  u64 second_step;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 number = first_row + row;
    const u64 start = (number / series * spectrum_step) + (number % series * series_step);
    PerLane<Real, 2 * Lanes> sums = weighted<Lanes>(start, column);
    for (u64 tap = 1; tap < taps; ++tap) {
      const PerLane<Real, 2 * Lanes> terms = weighted<Lanes>(start, (tap * pairs) + column);
      for (u32 value = 0; value < 2 * Lanes; ++value) sums[value] += terms[value];
    }
    store(sums, reinterpret_cast<Real*>(rows + (row * pitch) + column));
  }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE auto gather(u64 first) const {
    if constexpr (std::is_pointer_v<decltype(samples)>) {
      const T* sample = samples + first;
      if (series == 1) return load_vector<2 * Lanes>(sample);
      PerLane<T, 2 * Lanes> gathered;
      for (u32 lane = 0; lane < Lanes; ++lane, sample += pair_step) {
        gathered[2 * lane] = sample[0];
        gathered[(2 * lane) + 1] = sample[second_step];
      }
      return gathered;
    } else {
      return series == 1 ? samples.template load<float, 2 * Lanes>(first)
                         : samples.template load_spaced<float, 2 * Lanes>(first, series);
    }
  }

  // The gathering has a loop of its own, so that the arithmetic vectorises.
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, 2 * Lanes> weighted(u64 start, u64 first_pair) const {
    const auto gathered = gather<Lanes>(start + (first_pair * pair_step));
    PerLane<Real, 2 * Lanes> values = load_vector<2 * Lanes>(weights + (2 * first_pair));
    for (u32 value = 0; value < 2 * Lanes; ++value) values[value] *= static_cast<Real>(gathered[value]);
    return values;
  }
};

// The same for many series on a GPU, whose neighbouring threads must then take neighbouring series. A column is one of
// the FFT's rows, and a row as many pairs as fill a sector of memory.
template <class T>
struct FoldAcrossSeries {
  static constexpr u32 kPairs = FoldTaps<T>::kGpuLanes;

  FoldTaps<T> fold;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 group, u64 row) const {
    const u64 first = group * kPairs;
    if (first + kPairs <= fold.pairs) return fold.template run<kPairs>(row, first);
    for (u64 pair = first; pair < fold.pairs; ++pair) fold.template run<1>(row, pair);
  }
};

// Writes the first bins of each row, or their powers, with no space between rows.
template <class Real>
struct KeepBins {
  static constexpr u32 kGpuLanes = 4;

  const Pair<Real>* rows;
  Real* to;
  u64 pitch;
  u64 bins;
  bool as_power;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const auto parts = load_vector<2 * Lanes>(reinterpret_cast<const Real*>(rows + (row * pitch) + column));
    const u64 first = (row * bins) + column;
    if (!as_power) return store(parts, to + (2 * first));
    PerLane<Real, Lanes> powers;
    for (u32 lane = 0; lane < Lanes; ++lane)
      powers[lane] = (parts[2 * lane] * parts[2 * lane]) + (parts[(2 * lane) + 1] * parts[(2 * lane) + 1]);
    store(powers, to + first);
  }
};

}  // namespace sluice
