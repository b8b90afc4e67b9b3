#include "sluice/stages/expressions/program.hpp"

#include <cmath>
#include <stdexcept>

namespace sluice::expressions {
namespace {

// With the divisor's sign, as in Python, so that it folds an angle into one period.
template <class T>
T floored_remainder(T a, T b) {
  const T remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

template <class T>
T calculate(Op op, T a, T b) {
  switch (op) {
    case Op::negate: return -a;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::remainder: return floored_remainder(a, b);
    case Op::power: return std::isunordered(a, b) ? a + b : std::pow(a, b);
    case Op::abs: return std::abs(a);
    case Op::min: return a < b || std::isnan(a) ? a : b;
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::floor: return std::floor(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::log10: return std::log10(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    default: throw std::logic_error("this step is no arithmetic");
  }
}

// Every comparison with a missing value fails, even `!=`.
bool holds(Op op, Exact a, Exact b) {
  switch (op) {
    case Op::less: return a < b;
    case Op::at_most: return a <= b;
    case Op::greater: return a > b;
    case Op::at_least: return a >= b;
    case Op::equal: return a == b;
    case Op::unequal: return std::islessgreater(a, b);
    case Op::is_present: return !std::isnan(a);
    case Op::logical_not: return a != 1;
    case Op::logical_and: return a == 1 && b == 1;
    case Op::logical_or: return a == 1 || b == 1;
    default: throw std::logic_error("this step is no test");
  }
}

}  // namespace

Exact Step::apply(Exact a, Exact b) const {
  if (type == Type::truth) return holds(op, a, b) ? 1 : 0;
  return type == Type::integer ? calculate(op, a, b) : calculate(op, static_cast<double>(a), static_cast<double>(b));
}

}  // namespace sluice::expressions
