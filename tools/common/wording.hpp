// Counts and tables as text for people to read.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"
#include "sluice/pipeline/text/printable.hpp"

namespace sluice {

// Columns two spaces apart. The first `left_aligned` are set left, the rest right. Control characters become escapes.
inline std::string format_table(std::vector<std::vector<std::string>> rows, size_t left_aligned) {
  std::vector<size_t> widths;
  for (auto& row : rows) {
    std::ranges::transform(row, row.begin(), printable_line);
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += (column < left_aligned ? row[column] + padding : padding + row[column]) + "  ";
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return table;
}

// As in "1,234".
inline std::string with_commas(u64 count) {
  return fmt::format("{}", fmt::group_digits(count));
}

// As in "1,234 frames".
inline std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace sluice
