// Reads a text table row by row, past titles, blank lines and # comments.
#pragma once

#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/formats/format.hpp"
#include "sluice/stages/formats/row_splitter.hpp"

namespace sluice {

// Reads the file from its start. The file must outlive the result.
ReadBytes bytes_of(InputFile& file);

// A semicolon, else a tab, else a comma, if the row has one outside quotes. Otherwise a space, for any run of blanks.
char find_delimiter(std::string_view row, bool commas_are_decimal);

struct TableStart {
  u64 line = 0;                   // of the header or the first row; those before it are titles
  std::optional<char> delimiter;  // unless that row is to show it
  bool commas_are_decimal = false;
  bool is_sought = false;  // any row may yet be a title, so each shows its own delimiter
};

// The delimiter is the first row's, unless a spreadsheet's `sep=` line declares one.
class TextRows {
 public:
  TextRows(InputFile& file, const TableStart& start);

  // Returns false at the end. The fields last until the next call.
  bool next();
  // As next(), but it passes over rows that are empty.
  bool next_filled();

  [[nodiscard]] const std::vector<std::string_view>& fields() const { return splitter_.cells(); }
  // All of the row but its comment.
  [[nodiscard]] std::string_view text() const { return row_; }
  [[nodiscard]] const TextLines& lines() const { return lines_; }
  // The line on which the row begins.
  [[nodiscard]] u64 line_number() const { return line_number_; }
  [[nodiscard]] char delimiter() const { return delimiter_.value_or(' '); }
  [[nodiscard]] std::optional<char> declared_delimiter() const { return declared_delimiter_; }
  // Whether the row is nothing but delimiters, as spreadsheets leave around a table.
  [[nodiscard]] bool row_is_empty() const;
  // The first blank line between the last row and this one.
  [[nodiscard]] std::optional<u64> blank_line_above() const { return blank_line_; }
  // The last comment before the first row, where NumPy puts column names.
  [[nodiscard]] const std::optional<std::string>& comment_above() const { return comment_; }
  // The words of comment_above(), split as a row.
  [[nodiscard]] std::vector<std::string> leading_comment() const;

 private:
  [[nodiscard]] char delimiter_of_row() const;
  void split_whole_row();

  TextLines lines_;
  TableStart start_;
  RowSplitter splitter_;
  u64 line_number_ = 0;
  std::optional<u64> blank_line_;
  std::optional<char> delimiter_;
  std::optional<char> declared_delimiter_;
  std::optional<std::string> comment_;
  std::string joined_;  // the lines of a row that has several
  std::string_view row_;
};

}  // namespace sluice
