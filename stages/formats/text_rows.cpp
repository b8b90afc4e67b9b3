#include "sluice/stages/formats/text_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {
namespace {

// A lone row of numbers is a whole series, so rows may be long.
constexpr size_t kLongestRow = size_t{256} << 20U;
constexpr size_t kMostColumns = size_t{1} << 24U;

bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

// Most fields have nothing to lose, and they come by the million.
std::string_view tidied(std::string_view text) {
  return !text.empty() && text.front() > ' ' && text.back() > ' ' ? text : without_spaces(text);
}

template <class Wanted>
size_t find_unquoted(std::string_view text, const Wanted& wanted) {
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (!quoted && wanted(at)) return at;
  }
  return text.size();
}

// A spreadsheet's error values begin with # too. Taken for comments, their rows would vanish.
bool starts_comment(std::string_view text) {
  constexpr std::array<std::string_view, 7> kErrorValues{"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                                         "#NUM!",   "#REF!", "#VALUE!"};
  return text.starts_with('#') &&
         std::ranges::none_of(kErrorValues, [&](std::string_view error) { return text.starts_with(error); });
}

std::string_view before_comment(std::string_view line) {
  return line.substr(0, find_unquoted(line, [&](size_t at) {
                       return line[at] == '#' && (at == 0 || is_blank(line[at - 1])) && starts_comment(line.substr(at));
                     }));
}

// As in "1,5 2,25".
bool has_blanks_between_numbers(std::string_view row) {
  constexpr size_t kEnough = 200;
  std::vector<std::string_view> words;
  split_row(row.substr(0, kEnough), ' ', words);
  if (row.size() > kEnough) words.pop_back();
  return words.size() > 1 && std::ranges::all_of(words, [](std::string_view word) {
           return !word.starts_with(',') && !word.ends_with(',') && is_number(word);
         });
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

void split_row(std::string_view row, char delimiter, std::vector<std::string_view>& fields) {
  fields.clear();
  if (delimiter == ' ') row = tidied(row);
  for (bool more = true; more;) {
    while (delimiter == ' ' && !row.empty() && is_blank(row.front())) row.remove_prefix(1);
    const size_t end =
        find_unquoted(row, [&](size_t at) { return delimiter == ' ' ? is_blank(row[at]) : row[at] == delimiter; });
    std::string_view field = tidied(row.substr(0, end));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"')
      field = tidied(field.substr(1, field.size() - 2));
    if (fields.size() == kMostColumns) throw InputError(fmt::format("a row has over {} columns", kMostColumns));
    fields.push_back(field);
    more = end < row.size();
    if (more) row.remove_prefix(end + 1);
  }
}

TextRows::TextRows(InputFile& file, const TableStart& start) : lines_(bytes_of(file), kLongestRow), start_(start) {}

void TextRows::learn_layout() {
  split_row(comment_, find_delimiter(comment_, /*commas_are_decimal=*/false), fields_);
  leading_comment_.assign(fields_.begin(), fields_.end());
  delimiter_ = declared_delimiter_.value_or(start_.delimiter.value_or(find_delimiter(row_, start_.commas_are_decimal)));
}

bool TextRows::row_is_empty() const {
  return std::ranges::all_of(fields_, &std::string_view::empty);
}

// A quote within a cell, as in 5" pipe, opens nothing.
bool TextRows::ends_in_open_cell(std::string_view text) const {
  const auto begins_cell = [&](size_t at) {
    if (at == 0 || (delimiter_ == ' ' && is_blank(text[at - 1]))) return true;
    const size_t before = text.find_last_not_of(' ', at - 1);
    if (before == std::string_view::npos) return true;
    const std::optional<char> known = delimiter_ ? delimiter_ : declared_delimiter_;
    return known ? text[before] == *known : std::string_view(",;\t").find(text[before]) != std::string_view::npos;
  };
  bool is_open = false;
  for (size_t at = text.find('"'); at != std::string_view::npos; at = text.find('"', at + 1)) {
    if (is_open && text.substr(at).starts_with("\"\"")) {
      ++at;
    } else {
      is_open = !is_open && begins_cell(at);
    }
  }
  return is_open;
}

// Adds lines until the quotes pair up.
std::string_view TextRows::with_rest_of_cell(std::string_view start) {
  joined_ = start;
  std::string_view line;
  do {
    if (joined_.size() > kLongestRow || !lines_.next(line))
      throw InputError(fmt::format("line {} has a quote with no partner", line_number_));
    joined_.append("\n").append(line);
  } while (std::ranges::count(line, '"') % 2 == 0);
  return before_comment(joined_);
}

bool TextRows::next() {
  constexpr std::string_view kDeclaration = "sep=";
  follows_blank_ = false;
  for (std::string_view line; lines_.next(line);) {
    line_number_ = lines_.number();
    if (line_number() == 1 && line.size() == kDeclaration.size() + 1 &&
        same_word(line.substr(0, kDeclaration.size()), kDeclaration)) {
      declared_delimiter_ = line.back();
      continue;
    }
    if (line.starts_with("```")) continue;  // copied from Markdown
    row_ = before_comment(line);
    const size_t hash = row_.size();
    if (ends_in_open_cell(row_)) row_ = with_rest_of_cell(row_);
    if (tidied(row_).empty()) {
      if (hash == line.size()) follows_blank_ = true;
      if (!delimiter_ && hash < line.size()) comment_ = tidied(line.substr(hash + 1));
    } else if (line_number() >= start_.line) {
      if (!delimiter_) learn_layout();
      split_row(row_, *delimiter_, fields_);
      return true;
    }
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
