// Sums of few powers reach many sigmas far more often than Gaussian noise does.
#pragma once

#include <algorithm>
#include <cmath>

namespace sluice {

// Whether a sum of `powers` that lies `snr` deviations over its mean is too rare for a search at this level to take
// for noise. The cube root of such a sum is nearly Gaussian (Wilson and Hilferty 1931), and 7 of its sigmas are enough.
inline bool is_beyond_long_tail(double snr, double powers, double level) {
  const double root = std::sqrt(powers);
  return 3 * root * (std::cbrt(1 + (snr / root)) - 1) >= 0.7 * std::min(level, 10.0);
}

}  // namespace sluice
