// Splits one row of a text table into its cells, with libcsv.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace sluice {

class RowSplitter {
 public:
  RowSplitter();

  // A space as the delimiter stands for any run of blanks. Returns false if the row ends within a quoted cell.
  bool split(std::string_view row, char delimiter);
  // They have lost their quotes and outer spaces, and last until the next split.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }

 private:
  void add_cell(std::string_view cell);

  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::string letters_;  // of all cells, end to end
  std::vector<std::string_view> cells_;
};

}  // namespace sluice
