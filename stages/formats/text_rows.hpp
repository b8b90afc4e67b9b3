#pragma once

#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/formats/format.hpp"

namespace sluice {

// From its start. The file must outlive the result.
ReadBytes bytes_of(InputFile& file);

// A space stands for any run of blanks.
char find_delimiter(std::string_view row, bool commas_are_decimal);
void split_row(std::string_view row, char delimiter, std::vector<std::string_view>& fields);

struct TableStart {
  u64 line = 0;                   // of the header or the first row; those before it are titles
  std::optional<char> delimiter;  // unless that row is to show it
  bool commas_are_decimal = false;
};

// Splits a text table into rows of fields. It passes over titles, blank lines and # comments, and learns the delimiter
// from the first row or from a spreadsheet's `sep=` line.
class TextRows {
 public:
  TextRows(InputFile& file, const TableStart& start);

  // Returns false at the end. The fields last until the next call.
  bool next();
  // The same, past rows that are empty.
  bool next_filled();

  [[nodiscard]] const std::vector<std::string_view>& fields() const { return fields_; }
  // All of the row but its comment.
  [[nodiscard]] std::string_view text() const { return row_; }
  [[nodiscard]] const TextLines& lines() const { return lines_; }
  // Where the row begins.
  [[nodiscard]] u64 line_number() const { return line_number_; }
  [[nodiscard]] char delimiter() const { return delimiter_.value_or(' '); }
  [[nodiscard]] std::optional<char> declared_delimiter() const { return declared_delimiter_; }
  // Whether the row is nothing but delimiters, as spreadsheets leave around a table.
  [[nodiscard]] bool row_is_empty() const;
  [[nodiscard]] bool follows_blank_line() const { return follows_blank_; }
  // The words of the last comment before the first row, where NumPy puts column names.
  [[nodiscard]] const std::vector<std::string>& leading_comment() const { return leading_comment_; }
  [[nodiscard]] bool leading_comment_has(char letter) const { return comment_.find(letter) != std::string::npos; }

 private:
  void learn_layout();
  [[nodiscard]] bool ends_in_open_cell(std::string_view text) const;
  std::string_view with_rest_of_cell(std::string_view start);

  TextLines lines_;
  TableStart start_;
  u64 line_number_ = 0;
  bool follows_blank_ = false;
  std::optional<char> delimiter_;
  std::optional<char> declared_delimiter_;
  std::string comment_;
  std::vector<std::string> leading_comment_;
  std::string joined_;  // the lines of a row that has several
  std::string_view row_;
  std::vector<std::string_view> fields_;
};

}  // namespace sluice
