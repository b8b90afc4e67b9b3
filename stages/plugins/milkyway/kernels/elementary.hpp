// The functions in the innermost loops. A GPU has its own. The C library's would keep the CPU's loops from being
// vectorised, so these have no branches, and give the same bits at every vector width.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <sluice/kernels/portable.hpp>
#include <utility>

namespace sluice::milkyway {

template <class Real>
SLUICE_HOST_DEVICE Real multiply_add(Real a, Real b, Real c) {
#ifdef __CUDA_ARCH__
  return std::fma(a, b, c);
#else
  return (a * b) + c;
#endif
}

template <class Real>
struct Layout {
  using Bits = std::conditional_t<sizeof(Real) == sizeof(u64), u64, u32>;
  static constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  static constexpr int kBias = std::numeric_limits<Real>::max_exponent - 1;
  // From here on, the last bit is worth 1.
  static constexpr auto kWhole = static_cast<Real>(Bits{1} << kFractionBits);
};

// By Estrin's scheme. Horner's is one long chain, which leaves the processor waiting.
template <class Real, size_t Terms>
Real polynomial(const std::array<Real, Terms>& coefficients, Real x) {
  if constexpr (Terms == 1) {
    return coefficients[0];
  } else {
    std::array<Real, (Terms + 1) / 2> pairs{};
    pairs.back() = coefficients.back();
    [&]<size_t... Pair>(std::index_sequence<Pair...> /*numbers*/) {
      ((pairs[Pair] = coefficients[2 * Pair] + (coefficients[(2 * Pair) + 1] * x)), ...);
    }(std::make_index_sequence<Terms / 2>());
    return polynomial(pairs, x * x);
  }
}

// Taylor's series of 2^x, to the last bit for |x| <= 1/2.
template <class Real>
inline constexpr auto kPowerSeries = [] {
  std::array<Real, sizeof(Real) == sizeof(double) ? 13 : 8> series{};
  double term = 1;
  for (size_t power = 0; power < series.size(); term *= std::numbers::ln2 / static_cast<double>(++power))
    series[power] = static_cast<Real>(term);
  return series;
}();

// The series of log2((1 + z) / (1 - z)) / z in z^2, to the last bit for |z| <= 0.172.
template <class Real>
inline constexpr auto kLogarithmSeries = [] {
  std::array<Real, sizeof(Real) == sizeof(double) ? 10 : 5> series{};
  for (size_t power = 0; power < series.size(); ++power)
    series[power] = static_cast<Real>(2 * std::numbers::log2e / static_cast<double>((2 * power) + 1));
  return series;
}();

template <class Real>
SLUICE_HOST_DEVICE Real power_of_two(Real x) {
#ifdef __CUDA_ARCH__
  return std::exp2(x);
#else
  using L = Layout<Real>;
  constexpr Real kLeast = 26 - L::kBias;  // so that products with it are seldom subnormal, which is slow
  constexpr Real kMost = L::kBias + 1;
  constexpr Real kRounder = (L::kWhole * 3 / 2) + L::kBias;
  const Real bounded = x > kMost ? kMost : x;
  const Real rounded = bounded + kRounder;  // its low bits are now the result's exponent field
  const Real power = polynomial(kPowerSeries<Real>, bounded - (rounded - kRounder)) *
                     std::bit_cast<Real>(std::bit_cast<typename L::Bits>(rounded) << L::kFractionBits);
  return x < kLeast ? 0 : power;
#endif
}

// Of a positive, finite number.
template <class Real>
SLUICE_HOST_DEVICE Real binary_logarithm(Real x) {
#ifdef __CUDA_ARCH__
  return std::log2(x);
#else
  using L = Layout<Real>;
  using Bits = typename L::Bits;
  constexpr auto kRootOfHalf = std::bit_cast<Bits>(std::numbers::sqrt2_v<Real> / 2);
  // It splits x into a power of two and a factor within sqrt(2) of 1.
  const Bits shifted = std::bit_cast<Bits>(x) + (std::bit_cast<Bits>(Real{1}) - kRootOfHalf);
  const Real exponent =
      std::bit_cast<Real>(std::bit_cast<Bits>(L::kWhole) | (shifted >> L::kFractionBits)) - (L::kWhole + L::kBias);
  const auto factor = std::bit_cast<Real>((shifted & ((Bits{1} << L::kFractionBits) - 1)) + kRootOfHalf);
  const Real z = (factor - 1) / (factor + 1);
  return exponent + (z * polynomial(kLogarithmSeries<Real>, z * z));
#endif
}

// Kahan's step: `excess` is what rounding has added to `sum` so far.
template <class Real>
SLUICE_HOST_DEVICE void add_compensated(Real& sum, Real& excess, Real weight, Real value) {
  const Real term = multiply_add(weight, value, -excess);
  const Real next = sum + term;
  excess = (next - sum) - term;
  sum = next;
}

}  // namespace sluice::milkyway
