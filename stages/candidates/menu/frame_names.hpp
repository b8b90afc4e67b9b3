// How a menu's `where` names candidates, as in `jets.eta`, `jets[0].value` and `sum(jets.value)`.
#pragma once

#include "sluice/stages/expressions/compiler.hpp"

namespace sluice {

// The functions that range over a frame's candidates.
enum class Reduction : std::uint8_t { any, all, count, sum, mean, min, max };

// `min` and `max` of two numbers are none.
std::optional<Reduction> reduction_of(const expressions::Node& node);

// What stands for one candidate at a time.
struct Subject {
  std::string prefix;          // of its fields' names, such as `jets.`. The menu's own input needs none.
  std::string stage;           // whose candidates it stands for
  std::optional<size_t> rank;  // if set, it is always that one, counted from the greatest
};

// A condition on a frame's candidates, as typed.
struct TypedWhere {
  std::optional<expressions::Expression> expression;
  KeyedList<std::string> aliases;  // each names a stage
  expressions::Constants constants;

  // All that the expression names. Names with no prefix are `own`'s, if that is given, or else `usual`'s if no name has
  // a prefix.
  [[nodiscard]] std::vector<Subject> subjects(const std::string& own, const std::string& usual) const;
};

// The prefix of the subject that this operand of `parent` names, if it is a name.
std::optional<std::string> prefix_in(const expressions::Node& operand, const expressions::Node* parent);

// Whether more candidates can only help it to hold, as for `sum(jets.value) > 200`. Any other condition is a veto.
bool only_asks_for_more(const expressions::Node& condition);

}  // namespace sluice
