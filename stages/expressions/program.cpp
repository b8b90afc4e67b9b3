#include "sluice/stages/expressions/program.hpp"

namespace sluice::expressions {
namespace {

template <class T>
T calculate(Op op, T a, T b) {
  T result{};
  visit_operation<T>(op, [&](const auto& compute) { result = compute(a, b); });
  return result;
}

}  // namespace

Exact Step::apply(Exact a, Exact b) const {
  return type == Type::real ? calculate(op, static_cast<double>(a), static_cast<double>(b)) : calculate(op, a, b);
}

}  // namespace sluice::expressions
