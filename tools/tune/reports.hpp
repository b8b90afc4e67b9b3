// A sweep's tables, which Python takes as columns and the command writes as CSV, and its page.
#pragma once

#include <variant>

#include "sluice/tools/tune/results.hpp"

namespace sluice::tune {

// Reals are rounded to the digits that a file keeps, so every front end has the same numbers.
using Cell = std::variant<std::monostate, bool, u64, double, std::string>;

struct Table {
  std::vector<std::string> names;
  std::vector<std::vector<Cell>> rows;

  // Empty if there are no rows.
  [[nodiscard]] std::string to_csv() const;
};

Table results_table(const Choice& choice);
Table turn_on_table(const Choice& choice);
Table overlaps_table(const Choice& choice);

// Rates, efficiencies, turn-on curves and overlaps. `quantity` is what turn-on curves go along.
std::string report_page(const Choice& choice, const std::string& pipeline, const std::string& quantity);

}  // namespace sluice::tune
