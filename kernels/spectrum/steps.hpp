// What comes before and after the FFT. Both work on pairs: a complex value, or two real ones in a row.
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/real_type.hpp"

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
  const Pair<Real>* weights;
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
    PerLane<Pair<Real>, Lanes> sums{};
    for (u64 tap = 0, pair = column; tap < taps; ++tap, pair += pairs) {
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const T* sample = start + ((pair + lane) * pair_step);
        const Pair<Real> weight = weights[pair + lane];
        sums[lane].first += weight.first * static_cast<Real>(sample[0]);
        sums[lane].second += weight.second * static_cast<Real>(sample[second_step]);
      }
    }
    store(sums, rows + (row * pitch) + column);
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
