// Known signals, a row each: a text table with a header, or JSON Lines shaped as candidates. Failures are InputErrors.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "sluice/stages/io/input_file.hpp"
#include "sluice/tools/tune/variation.hpp"

namespace sluice::tune {

class TruthTable {
 public:
  using Columns = std::map<std::string, std::vector<double>>;

  explicit TruthTable(std::filesystem::path path);
  // From columns of one length, which stand for a table with those names in its header.
  explicit TruthTable(Columns columns);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const { return spelling_of(name) != nullptr; }
  // A column's values in the rows that are kept. All are finite.
  [[nodiscard]] std::vector<double> column(const std::string& name) const;
  // Whether a column that is named after an axis holds indices, even if the axis has coordinates.
  [[nodiscard]] bool holds_indices(const std::string& name) const { return indices_.contains(name); }
  void keep_only(const NamedRange& range);
  [[nodiscard]] bool is_filtered() const { return !left_out_.empty(); }

 private:
  void read_json_lines();
  void read_names();
  [[nodiscard]] std::vector<double> whole_column(const std::string& typed) const;
  // The column of that name, or else one that differs only in case.
  [[nodiscard]] const std::string* spelling_of(const std::string& name) const;

  std::filesystem::path path_;
  std::shared_ptr<InputFile> file_;
  std::vector<std::string> names_;
  Columns indices_;  // of JSON Lines
  Columns fields_;   // of JSON Lines, or as given; those of a text table are read when they are wanted
  std::vector<bool> left_out_;
};

}  // namespace sluice::tune
