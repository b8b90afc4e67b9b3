// The chance that summed noise power passes a level, on either device.
#pragma once

#include <cmath>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// ln Q(a, x): the log of the chance that a sum of `a` unit powers of noise exceeds x. Q itself would underflow.
class GammaTail {
 public:
  GammaTail() = default;
  explicit GammaTail(double shape) : shape_(shape) {
    int sign = 0;
    log_gamma_ = lgamma_r(shape, &sign);
  }

  // The continued fraction converges from here up, and anything less is taken as this.
  [[nodiscard]] SLUICE_HOST_DEVICE double least() const { return shape_ + 1; }

  [[nodiscard]] SLUICE_HOST_DEVICE double log_chance(double x) const {
    if (x < least()) x = least();
    return (shape_ * std::log(x)) - x - log_gamma_ - std::log(continued_fraction(x));
  }

  // Its inverse. The curve is concave, so Newton's steps from Chernoff's bound never overshoot.
  [[nodiscard]] double level_with(double wanted) const {
    if (wanted >= log_chance(least())) return least();
    double x = least() + std::sqrt(-2 * shape_ * wanted) - wanted;
    for (double step = x; step > x * 1e-9; x -= step) step = (wanted - log_chance(x)) * x / continued_fraction(x);
    return x;
  }

 private:
  // Legendre's, by Lentz's method.
  [[nodiscard]] SLUICE_HOST_DEVICE double continued_fraction(double x) const {
    double value = x + 1 - shape_;
    double upper = value;
    double lower = 0;
    double change = 0;
    for (u32 term = 1; std::abs(change - 1) > 1e-13; ++term) {
      const double numerator = term * (shape_ - term);
      const double denominator = x + 1 - shape_ + (2.0 * term);
      upper = denominator + (numerator / upper);
      lower = 1 / (denominator + (numerator * lower));
      change = upper * lower;
      value *= change;
    }
    return value;
  }

  double shape_ = 1;
  double log_gamma_ = 0;
};

}  // namespace sluice
