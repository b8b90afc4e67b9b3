// An expression with its names and units resolved: a flat list of typed steps, to run here or to turn into other code.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/formula/operations.hpp"

namespace sluice::expressions {

// Holds any double and any 64-bit integer exactly. A truth is 0 or 1, and a missing value is NaN.
using Exact = long double;

enum class Type : std::uint8_t { truth, integer, real };

struct Step {
  Op op = Op::constant;
  Type type = Type::real;  // of its result. Real arithmetic is in doubles, and all else is exact.
  // Its operands, which are earlier steps; with one, both name it. A load has a variable and one of its flags instead.
  u32 left = 0;
  u32 right = 0;
  Exact constant = 0;

  // The result of anything but a constant or a load.
  [[nodiscard]] Exact apply(Exact a, Exact b) const;
};

class Program {
 public:
  // The last step gives the result.
  explicit Program(std::vector<Step> steps) : steps_(std::move(steps)), results_(steps_.size()) {}

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }

  // `load(variable, flag)` gives a variable's value, or for a set of flags whether that one is in it.
  template <class Load>
  Exact run(const Load& load) {
    for (size_t number = 0; number < steps_.size(); ++number) {
      const Step& step = steps_[number];
      if (step.op == Op::constant) {
        results_[number] = step.constant;
      } else {
        results_[number] =
            step.op == Op::load ? load(step.left, step.right) : step.apply(results_[step.left], results_[step.right]);
      }
    }
    return results_.back();
  }

 private:
  std::vector<Step> steps_;
  std::vector<Exact> results_;
};

}  // namespace sluice::expressions
