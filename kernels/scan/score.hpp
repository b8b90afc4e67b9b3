// The log-likelihood ratio of a window, the same to the last bit on every device.
#pragma once

#include <bit>
#include <numbers>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The libraries' logarithms differ in their last bits. This one is for positive numbers that are not subnormal.
SLUICE_HOST_DEVICE inline double portable_log(double value) {
  constexpr u32 kMantissaBits = 52;
  const u64 bits = std::bit_cast<u64>(value);
  const i64 exponent = static_cast<i64>(bits - std::bit_cast<u64>(std::numbers::sqrt2 / 2)) >> kMantissaBits;
  const auto near_one = std::bit_cast<double>(bits - (static_cast<u64>(exponent) << kMantissaBits));
  // ln x = 2 atanh((x - 1) / (x + 1))
  const double ratio = (near_one - 1) / (near_one + 1);
  const double r2 = ratio * ratio;
  const double r4 = r2 * r2;
  const double even = 1 + (r4 * ((1.0 / 5) + (r4 * ((1.0 / 9) + (r4 * ((1.0 / 13) + (r4 / 17)))))));
  const double odd = (1.0 / 3) + (r4 * ((1.0 / 7) + (r4 * ((1.0 / 11) + (r4 * ((1.0 / 15) + (r4 / 19)))))));
  return (static_cast<double>(exponent) * std::numbers::ln2) + (2 * ratio * (even + (r2 * odd)));
}

// What is quick to say of a window's score before its cases are known: that it is at most a cubic in their excess.
struct ScoreCeiling {
  std::int32_t whole_expected;
  float part_expected;
  float square;
  float cube;

  [[nodiscard]] SLUICE_HOST_DEVICE float at(std::int32_t cases) const {
    const float excess = static_cast<float>(cases - whole_expected) - part_expected;
    // Negative for a deficit, unless that is so deep that the exact score must reject it.
    return excess * __builtin_fabsf(excess) * (square + (cube * excess));
  }
};

// Baselines are whole numbers, so that their sums do not depend on the order.
struct Scorer {
  u64 all_cases = 0;
  u64 all_baseline = 0;
  double rate = 0;  // the first over the second
  u64 min_cases = 2;
  bool is_bernoulli = false;

  [[nodiscard]] SLUICE_HOST_DEVICE double expected(u64 baseline) const { return static_cast<double>(baseline) * rate; }

  // Of a table of cases, and for Bernoulli of controls, inside and outside the window: the sum of n ln(n / expected).
  [[nodiscard]] SLUICE_HOST_DEVICE double score(u64 cases, u64 baseline) const {
    if (cases < min_cases || baseline == 0 || u128{cases} * all_baseline <= u128{baseline} * all_cases) return 0;
    const u64 outside = all_baseline - baseline;
    const double of_cases = term(cases, expected(baseline)) + term(all_cases - cases, expected(outside));
    if (!is_bernoulli) return of_cases;
    const double control_rate = static_cast<double>(all_baseline - all_cases) / static_cast<double>(all_baseline);
    return of_cases + term(baseline - cases, static_cast<double>(baseline) * control_rate) +
           term(outside - (all_cases - cases), static_cast<double>(outside) * control_rate);
  }

  // An entry that expects e and has d more adds at most d²/2e. One that has d fewer adds at most d²/2e + d³/2e².
  [[nodiscard]] SLUICE_HOST_DEVICE ScoreCeiling ceiling(u64 baseline) const {
    constexpr float kHalfWithMargin = 0.5005F;  // for the rounding of floats
    const double inside = expected(baseline);
    const auto whole = static_cast<std::int32_t>(inside);
    const float over_inside = 1 / static_cast<float>(inside);
    const float over_outside = 1 / static_cast<float>(expected(all_baseline - baseline));
    float square = over_inside + over_outside;
    float cube = over_outside * over_outside;
    if (is_bernoulli) {
      const float odds = static_cast<float>(all_cases) / static_cast<float>(all_baseline - all_cases);
      square += square * odds;
      cube += (over_inside * odds) * (over_inside * odds);
    }
    return {whole, static_cast<float>(inside - whole), square * kHalfWithMargin, cube * kHalfWithMargin};
  }

 private:
  SLUICE_HOST_DEVICE static double term(u64 count, double expected) {
    return count == 0 ? 0 : static_cast<double>(count) * portable_log(static_cast<double>(count) / expected);
  }
};

}  // namespace sluice
