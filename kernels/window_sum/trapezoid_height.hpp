// The last step of a trapezoidal filter.
#pragma once

#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Makes a trapezoid from the sums of `rise` samples, and for the pole-zero correction the sums of `lag` of those.
struct TrapezoidHeight {
  u64 lag = 0;  // the rise and the flat top, in elements
  double rise = 1;
  double inverse_rise = 1;
  double loss = 0;  // the share of itself that a pulse loses with each sample

  // With no loss, `area` may be any sum of the filter's samples.
  template <class Real, class Sum>
  [[nodiscard]] SLUICE_HOST_DEVICE Real of(const Sum* oldest, const Sum* area) const {
    const auto step = static_cast<double>(oldest[lag] - oldest[0]);
    const double corrected = step + (loss * static_cast<double>(*area));
    const double height = loss != 0 ? corrected : step;
    // A division is slow, and float32 hides the rounding of the inverse.
    return static_cast<Real>(std::is_same_v<Real, float> ? height * inverse_rise : height / rise);
  }
};

}  // namespace sluice
