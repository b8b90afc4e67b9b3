// Sums that are under way, with what is needed to finish them.
#pragma once

#include <cmath>
#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// In memory, a row of these is four rows of numbers.
template <class Real, u32 Lanes>
struct PartialSums {
  static constexpr u64 kNumbers = 4;

  PerLane<Real, Lanes> sums{};
  PerLane<Real, Lanes> errors{};
  PerLane<Real, Lanes> samples{};
  PerLane<Real, Lanes> masked{};

  // `own` gives each lane's column.
  template <class Columns>
  SLUICE_HOST_DEVICE static PartialSums load(const Real* from, u64 columns, const Columns& own) {
    PartialSums partial;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      partial.sums[lane] = from[own[lane]];
      partial.errors[lane] = from[columns + own[lane]];
      partial.samples[lane] = from[(2 * columns) + own[lane]];
      partial.masked[lane] = from[(3 * columns) + own[lane]];
    }
    return partial;
  }

  template <class Columns>
  SLUICE_HOST_DEVICE void save(Real* to, u64 columns, const Columns& own) const {
    for (const PerLane<Real, Lanes>& numbers : {sums, errors, samples, masked}) {
      for (u32 lane = 0; lane < Lanes; ++lane) to[own[lane]] = numbers[lane];
      to += columns;
    }
  }

  // The caller counts them.
  SLUICE_HOST_DEVICE void add_samples(PerLane<Real, Lanes> values, bool compensated) {
#ifndef __CUDA_ARCH__
    if constexpr (Lanes == 1) {  // a branch is quicker than a choice
      if (std::isnan(values[0])) [[unlikely]] {
        masked[0] += 1;
        return;
      }
      return add_terms(values, compensated);
    }
#endif
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const bool is_number = !std::isnan(values[lane]);
      masked[lane] += is_number ? Real{0} : Real{1};
      values[lane] = is_number ? values[lane] : Real{0};
    }
    add_terms(values, compensated);
  }

  SLUICE_HOST_DEVICE void count_samples(u32 count) {
    for (Real& number : samples) number += static_cast<Real>(count);
  }

  SLUICE_HOST_DEVICE void add(const PartialSums& other, bool compensated) {
    add_terms(other.sums, compensated);
    for (u32 lane = 0; lane < Lanes; ++lane) {
      errors[lane] += other.errors[lane];
      samples[lane] += other.samples[lane];
      masked[lane] += other.masked[lane];
    }
  }

  // If it `fills`, a masked sample counts as the mean of the others, so that it leaves no dip.
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> totals(bool fills) const {
    PerLane<Real, Lanes> result;
    u32 irregular = 0;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      result[lane] = sums[lane] + errors[lane];
      irregular |=
          (masked[lane] != 0 ? 1U : 0U) | (samples[lane] == 0 ? 1U : 0U) | (std::isnan(errors[lane]) ? 1U : 0U);
    }
    if (irregular == 0) return result;  // which spares the divisions
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Real error = std::isnan(errors[lane]) ? Real{0} : errors[lane];  // an infinite sum has none
      const Real counted = samples[lane] - masked[lane];
      const bool exists = fills ? counted > 0 : masked[lane] == 0 && counted > 0;
      result[lane] = exists ? (sums[lane] + error) * (samples[lane] / counted) : std::numeric_limits<Real>::quiet_NaN();
    }
    return result;
  }

 private:
  SLUICE_HOST_DEVICE void add_terms(const PerLane<Real, Lanes>& terms, bool compensated) {
    if (!compensated) {
      for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] += terms[lane];
      return;
    }
    for (u32 lane = 0; lane < Lanes; ++lane) {  // Knuth's two-sum: what rounding loses, exactly
      const Real sum = sums[lane] + terms[lane];
      const Real term_kept = sum - sums[lane];
      errors[lane] += (sums[lane] - (sum - term_kept)) + (terms[lane] - term_kept);
      sums[lane] = sum;
    }
  }
};

}  // namespace sluice
