#include "sluice/tools/common/wording.hpp"

#include <algorithm>

#include "sluice/pipeline/text/printable.hpp"

namespace sluice {

std::string format_table(std::vector<std::vector<std::string>> rows, size_t left_aligned) {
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

std::string with_commas(u64 count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace sluice
