// The tables that a sweep gives, for Python to take as columns and for the command to write as CSV.
#pragma once

#include <variant>

#include "sluice/tools/tune/verdict.hpp"

namespace sluice::tune {

// Reals are rounded to the digits that a file keeps, so every front end has the same numbers.
using Cell = std::variant<std::monostate, bool, u64, double, std::string>;

struct Table {
  std::vector<std::string> names;
  std::vector<std::vector<Cell>> rows;

  // Empty if there are no rows.
  [[nodiscard]] std::string to_csv() const;
};

Table results_table(const Verdict& verdict);
Table turn_on_table(const Verdict& verdict);
Table overlaps_table(const Verdict& verdict);

}  // namespace sluice::tune
