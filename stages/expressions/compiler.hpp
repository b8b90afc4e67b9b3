// Checks an expression against the variables that a stage offers, and turns it into a Program.
#pragma once

#include <functional>

#include "sluice/stages/expressions/program.hpp"
#include "sluice/stages/expressions/syntax.hpp"

namespace sluice::expressions {

struct Variable {
  std::string name;
  Type type = Type::real;
  // Gives a number that was typed with a unit in the variable's own terms, or throws an InputError.
  std::function<Exact(const Quantity&)> convert{};
  std::vector<std::string> choices{};  // if there are any, its value is the index of one
  std::vector<std::string> flags{};    // if there are any, it is a set of these, which only `in` can test
  std::string refusal{};               // if set, why it cannot be used
  bool is_plain = false;               // like a bare number, it is in the terms of whatever it meets
};

// Numbers that the pipeline names, so that `--set` and `--vary` can reach them.
using Constants = KeyedList<Quantity>;

// Compiles an expression that is true or false. Loads give places in `variables`, where the first of a name counts.
// Throws an InputError.
Program compile_condition(const Expression& expression, std::span<const Variable> variables,
                          const Constants& constants);

// The same for an expression of any type. It gives `result` that type and its unit, for use in another expression.
Program compile_number(const Expression& expression, std::span<const Variable> variables, const Constants& constants,
                       Variable& result);

// The same for samples. Wherever it needs a condition, an integer is true unless it is 0.
Program compile_formula(const Expression& expression, std::span<const Variable> variables, const Constants& constants);

// Whether the name stands anywhere in the tree.
bool mentions(const Node& node, std::string_view name);

}  // namespace sluice::expressions
