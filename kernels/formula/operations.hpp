// What the operators and functions of an expression do, for candidates and for samples, on either device.
#pragma once

#include <cmath>
#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice::expressions {

// `where(c, a, b)` is either(keep_if(c, a), keep_if(not c, b)), so that no operation has three operands.
// clang-format off
enum class Op : std::uint8_t {
  constant, load,
  negate, add, subtract, multiply, divide, remainder, abs, min, max, floor, sqrt, keep_if, either,
  less, at_most, greater, at_least, equal, unequal, is_present, logical_not, logical_and, logical_or,
  power, exp, log, log10, sin, cos,
};
// clang-format on

constexpr bool gives_truth(Op op) {
  return op >= Op::less && op <= Op::logical_or;
}

// Whether it comes from the device's own library, so that its last digit may differ between devices.
constexpr bool is_transcendental(Op op) {
  return op >= Op::power;
}

template <class T>
SLUICE_HOST_DEVICE bool is_missing(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// Long routines. A GPU kernel calls this once for each lane, where it would otherwise hold a copy for each.
template <class T>
[[gnu::noinline]] SLUICE_HOST_DEVICE T calculate_slowly(Op op, T a, T b) {
  T remainder{};
  if constexpr (std::is_floating_point_v<T>) {
    switch (op) {
      case Op::power: return is_missing(a) || is_missing(b) ? a + b : std::pow(a, b);
      case Op::exp: return std::exp(a);
      case Op::log: return std::log(a);
      case Op::log10: return std::log10(a);
      case Op::sin: return std::sin(a);
      case Op::cos: return std::cos(a);
      default: remainder = std::fmod(a, b);
    }
  } else if (b != 0 && b != -1) {
    remainder = a % b;
  }
  // With the divisor's sign, as in Python, so that it folds an angle into one period.
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// Every comparison with a missing value fails, even `!=`.
template <class T, class Visit>
SLUICE_HOST_DEVICE void visit_test(Op op, const Visit& visit) {
  const auto truth = [](bool holds) { return holds ? T{1} : T{0}; };
  switch (op) {
    case Op::less: return visit([=](T a, T b) { return truth(a < b); });
    case Op::at_most: return visit([=](T a, T b) { return truth(a <= b); });
    case Op::greater: return visit([=](T a, T b) { return truth(a > b); });
    case Op::at_least: return visit([=](T a, T b) { return truth(a >= b); });
    case Op::equal: return visit([=](T a, T b) { return truth(a == b); });
    case Op::unequal: return visit([=](T a, T b) { return truth(a < b || a > b); });
    case Op::is_present: return visit([=](T a, T /*b*/) { return truth(!is_missing(a)); });
    case Op::logical_not: return visit([=](T a, T /*b*/) { return truth(a != 1); });
    case Op::logical_and: return visit([=](T a, T b) { return truth(a == 1 && b == 1); });
    default: return visit([=](T a, T b) { return truth(a == 1 || b == 1); });
  }
}

// Calls `visit` with a function of two T that does the operation, so that the choice is made outside the caller's loop.
// An operation with one operand ignores the second. Integers have only the operations that give whole numbers.
template <class T, class Visit>
SLUICE_HOST_DEVICE void visit_operation(Op op, const Visit& visit) {
  if (gives_truth(op)) return visit_test<T>(op, visit);
  if constexpr (std::is_floating_point_v<T>) {
    if (op == Op::divide) return visit([](T a, T b) { return a / b; });
    if (op == Op::floor) return visit([](T a, T /*b*/) { return std::floor(a); });
    if (op == Op::sqrt) return visit([](T a, T /*b*/) { return std::sqrt(a); });
  }
  switch (op) {
    case Op::negate: return visit([](T a, T /*b*/) { return -a; });
    case Op::add:
    case Op::either: return visit([](T a, T b) { return a + b; });
    case Op::subtract: return visit([](T a, T b) { return a - b; });
    case Op::multiply: return visit([](T a, T b) { return a * b; });
    case Op::abs: return visit([](T a, T /*b*/) { return a <= 0 ? T{0} - a : a; });
    case Op::min: return visit([](T a, T b) { return a < b || is_missing(a) ? a : b; });
    case Op::max: return visit([](T a, T b) { return a > b || is_missing(a) ? a : b; });
    case Op::keep_if: return visit([](T a, T b) { return a == 1 ? b : T{0}; });
    default: return visit([op](T a, T b) { return calculate_slowly(op, a, b); });
  }
}

}  // namespace sluice::expressions
