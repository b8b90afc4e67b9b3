#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

// Splits a text table into rows of fields. It passes over a byte-order mark, blank lines and # comments, takes
// any line ending, and learns the delimiter from the first row or from a spreadsheet's `sep=` line.
class TextRows {
 public:
  explicit TextRows(InputFile& file);

  // Returns false at the end. The fields last until the next call.
  bool next();
  // In place of next(): the whole line, whatever it holds.
  bool next_line(std::string_view& line);

  [[nodiscard]] const std::vector<std::string_view>& fields() const { return fields_; }
  [[nodiscard]] u64 line_number() const { return line_number_; }
  [[nodiscard]] u64 row_offset() const { return row_offset_; }
  [[nodiscard]] char delimiter() const { return delimiter_.value_or(' '); }
  [[nodiscard]] bool line_is_unfinished() const { return unfinished_; }
  // Whether the row is nothing but delimiters, as spreadsheets leave around a table.
  [[nodiscard]] bool row_is_empty() const;
  [[nodiscard]] bool follows_blank_line() const { return follows_blank_; }
  // The words of the last comment before the first row, where NumPy puts column names.
  [[nodiscard]] const std::vector<std::string>& leading_comment() const { return leading_comment_; }

 private:
  void split(std::string_view line);
  void learn_layout(std::string_view first_row);

  InputFile& file_;
  std::string buffer_;
  size_t at_ = 0;
  bool at_end_ = false;
  bool unfinished_ = false;
  bool follows_blank_ = false;
  u64 line_number_ = 0;
  u64 row_offset_ = 0;             // in the file
  std::optional<char> delimiter_;  // a space stands for any run of blanks
  std::optional<char> declared_delimiter_;
  std::string comment_;
  std::vector<std::string> leading_comment_;
  std::vector<std::string_view> fields_;
};

}  // namespace sluice
