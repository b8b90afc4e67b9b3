#include "sluice/stages/formats/text_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {
namespace {

// A lone row of numbers is a whole series, so rows may be long.
constexpr size_t kLongestRow = size_t{256} << 20U;

template <class Wanted>
size_t find_unquoted(std::string_view text, const Wanted& wanted) {
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (!quoted && wanted(at)) return at;
  }
  return text.size();
}

// A spreadsheet's error values begin with # too, in any language: #DIV/0!, #WERT!, #NAME?, #N/A, #NV. A number that was
// too wide for its cell is a row of them. Taken for comments, their rows would vanish.
bool starts_comment(std::string_view text) {
  constexpr size_t kLongest = 40;
  static const std::regex error_value(R"(#([^\s,;a-z#]+[!?]|N[/.]?[ABDV]\.?)([,;\s]|$)|#{3,}[,;\t]\S)");
  text = text.substr(0, kLongest);
  return text.starts_with('#') &&
         !std::regex_search(text.begin(), text.end(), error_value, std::regex_constants::match_continuous);
}

std::string_view before_comment(std::string_view line) {
  if (line.find('#') == std::string_view::npos) return line;
  return line.substr(0, find_unquoted(line, [&](size_t at) {
                       const bool begins_word = at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t';
                       return begins_word && starts_comment(line.substr(at));
                     }));
}

// Whether the row is like "1,5 2,25", whose commas part no cells.
bool has_blanks_between_numbers(std::string_view row) {
  constexpr size_t kEnough = 200;
  RowSplitter splitter;
  splitter.split(row.substr(0, kEnough), ' ');
  std::span words(splitter.cells());
  if (row.size() > kEnough && !words.empty()) words = words.first(words.size() - 1);
  return words.size() > 1 && std::ranges::all_of(words, [](std::string_view word) {
           return !word.starts_with(',') && !word.ends_with(',') && is_number(word);
         });
}

bool has_odd_quotes(std::string_view text) {
  return std::ranges::count(text, '"') % 2 != 0;
}

}  // namespace

ReadBytes bytes_of(InputFile& file) {
  return [&file, offset = u64{0}](std::span<char> into) mutable {
    const size_t count = file.read_at(offset, std::as_writable_bytes(into));
    offset += count;
    return count;
  };
}

char find_delimiter(std::string_view row, bool commas_are_decimal) {
  row = without_spaces(row);
  const auto has = [&](char delimiter) {
    return find_unquoted(row, [&](size_t at) { return row[at] == delimiter; }) < row.size();
  };
  if (has(';')) return ';';
  if (has('\t')) return '\t';
  return has(',') && !commas_are_decimal && !has_blanks_between_numbers(row) ? ',' : ' ';
}

TextRows::TextRows(InputFile& file, const TableStart& start) : lines_(bytes_of(file), kLongestRow), start_(start) {}

bool TextRows::row_is_empty() const {
  return std::ranges::all_of(fields(), &std::string_view::empty);
}

std::vector<std::string> TextRows::leading_comment() const {
  if (!comment_) return {};
  RowSplitter splitter;
  splitter.split(*comment_, find_delimiter(*comment_, /*commas_are_decimal=*/false));
  return {splitter.cells().begin(), splitter.cells().end()};
}

char TextRows::delimiter_of_row() const {
  if (declared_delimiter_) return *declared_delimiter_;
  if (delimiter_ && !start_.is_sought) return *delimiter_;
  if (start_.delimiter && line_number_ >= start_.line) return *start_.delimiter;
  return find_delimiter(row_, start_.commas_are_decimal);
}

// A quoted cell may hold line breaks, so lines are added until its closing quote. libcsv also leaves a cell open if it
// goes on after that quote, as in `"big" one`, but such a cell must not swallow the rows below it.
void TextRows::split_whole_row() {
  while (!splitter_.split(row_, delimiter_of_row()) && has_odd_quotes(row_)) {
    joined_ = std::string(row_);
    std::string_view line;
    do {
      if (joined_.size() > kLongestRow || !lines_.next(line))
        throw InputError(fmt::format("line {} has a quote with no partner", line_number_));
      joined_.append("\n").append(line);
    } while (!has_odd_quotes(line));
    row_ = before_comment(joined_);
  }
}

bool TextRows::next() {
  constexpr std::string_view kDeclaration = "sep=";
  blank_line_.reset();
  for (std::string_view line; lines_.next(line);) {
    line_number_ = lines_.number();
    if (line_number_ == 1 && line.size() == kDeclaration.size() + 1 &&
        same_word(line.substr(0, kDeclaration.size()), kDeclaration)) {
      declared_delimiter_ = line.back();
      continue;
    }
    row_ = before_comment(line);
    const bool has_comment = row_.size() != line.size();
    // Where tabs are the delimiter, a line of nothing else is a row of empty cells.
    const bool is_tabs = delimiter_ == '\t' && !start_.is_sought && !has_comment && row_.starts_with('\t');
    if (!without_spaces(row_).empty() || is_tabs) {
      split_whole_row();
      if (line_number_ < start_.line) continue;
      delimiter_ = delimiter_of_row();
      return true;
    }
    if (!has_comment && !blank_line_) blank_line_ = line_number_;
    if (has_comment && !delimiter_) comment_ = without_spaces(line.substr(row_.size() + 1));
  }
  return false;
}

bool TextRows::next_filled() {
  while (next()) {
    if (!row_is_empty()) return true;
  }
  return false;
}

}  // namespace sluice
