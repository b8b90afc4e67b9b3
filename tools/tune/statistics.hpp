// Confidence intervals for counts and shares, and the points at which a turn-on curve crosses a level.
#pragma once

#include <optional>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice::tune {

// A value with its central interval of one standard deviation, 68.27%.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;

  [[nodiscard]] Estimate times(double factor) const { return {value * factor, low * factor, high * factor}; }
};

// Clopper and Pearson's interval.
Estimate binomial_share(u64 passes, u64 trials);
// Garwood's interval for the mean of a Poisson count.
Estimate poisson_mean(u64 count);

// One bin of a turn-on curve.
struct Bin {
  double low = 0;
  double high = 0;
  double mean = 0;
  u64 signals = 0;
  u64 found = 0;
};

// Where a turn-on curve reaches this efficiency, after it has been made to rise. Nothing if it does not cross it.
std::optional<double> turn_on_point(const std::vector<Bin>& bins, double efficiency);

}  // namespace sluice::tune
