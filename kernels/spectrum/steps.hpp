// What comes before and after the FFT. Both work on pairs: a complex value, or two real ones in a row.
#pragma once

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

template <class Real>
struct alignas(2 * sizeof(Real)) Pair {
  Real first;
  Real second;
};

// Gathers one series' samples into a row, weights them, and adds the taps, earliest first.
template <class T>
struct FoldTaps {
  using Real = RealFor<T>;

  const T* samples;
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
    const T* start = samples + (number / series * spectrum_step) + (number % series * series_step);
    PerLane<Real, 2 * Lanes> sums = weighted<Lanes>(start, column);
    for (u64 tap = 1; tap < taps; ++tap) {
      const PerLane<Real, 2 * Lanes> terms = weighted<Lanes>(start, (tap * pairs) + column);
      for (u32 value = 0; value < 2 * Lanes; ++value) sums[value] += terms[value];
    }
    Pair<Real>* to = rows + (row * pitch) + column;
    for (u32 lane = 0; lane < Lanes; ++lane) to[lane] = {sums[2 * lane], sums[(2 * lane) + 1]};
  }

  // The gathering has a loop of its own, so that the arithmetic vectorises.
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, 2 * Lanes> weighted(const T* start, u64 first_pair) const {
    PerLane<T, 2 * Lanes> gathered;
    const T* sample = start + (first_pair * pair_step);
    for (u32 lane = 0; lane < Lanes; ++lane, sample += pair_step) {
      gathered[2 * lane] = sample[0];
      gathered[(2 * lane) + 1] = sample[second_step];
    }
    PerLane<Real, 2 * Lanes> values;
    for (u32 value = 0; value < 2 * Lanes; ++value)
      values[value] = weights[(2 * first_pair) + value] * static_cast<Real>(gathered[value]);
    return values;
  }
};

// Writes the first bins of each row, or their powers, with no space between rows.
template <class Real>
struct KeepBins {
  const Pair<Real>* rows;
  Real* to;
  u64 pitch;
  u64 bins;
  bool as_power;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const Pair<Real>* from = rows + (row * pitch) + column;
    const u64 first = (row * bins) + column;
    if (!as_power) {
      for (u32 lane = 0; lane < Lanes; ++lane) reinterpret_cast<Pair<Real>*>(to)[first + lane] = from[lane];
      return;
    }
    PerLane<Real, Lanes> powers;
    for (u32 lane = 0; lane < Lanes; ++lane)
      powers[lane] = (from[lane].first * from[lane].first) + (from[lane].second * from[lane].second);
    store(powers, to + first);
  }
};

}  // namespace sluice
