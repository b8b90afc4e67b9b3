#include "sluice/stages/formats/text_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace sluice {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10U;
constexpr size_t kLongestLine = size_t{256} << 20U;

bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

std::string_view without_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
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

char find_delimiter(std::string_view row) {
  for (const char delimiter : {';', '\t', ','}) {
    if (find_unquoted(row, [&](size_t at) { return row[at] == delimiter; }) < row.size()) return delimiter;
  }
  return ' ';
}

}  // namespace

TextRows::TextRows(InputFile& file) : file_(file) {
  const std::string mark = file.head(3);
  if (mark.starts_with("\xff\xfe") || mark.starts_with("\xfe\xff"))
    throw InputError("it is UTF-16 text; save it as UTF-8");
  file.seek(mark == "\xef\xbb\xbf" ? 3 : 0);
}

bool TextRows::next_line(std::string_view& line) {
  for (size_t end = at_;;) {
    while (end < buffer_.size() && buffer_[end] != '\n' && buffer_[end] != '\r') ++end;
    // One more byte is needed, to tell CR from CR LF.
    if (end + 1 < buffer_.size() || at_end_) {
      if (at_ >= buffer_.size()) return false;
      line = std::string_view(buffer_).substr(at_, end - at_);
      row_offset_ = file_.position() - (buffer_.size() - at_);
      unfinished_ = end == buffer_.size();
      at_ = end + (buffer_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
      ++line_number_;
      return true;
    }
    buffer_.erase(0, at_);
    end -= std::exchange(at_, 0);
    const size_t kept = buffer_.size();
    if (kept > kLongestLine)
      throw InputError(fmt::format("line {} is longer than {}", line_number_ + 1, format_bytes(kLongestLine)));
    buffer_.resize(kept + kChunkBytes);
    buffer_.resize(kept + file_.read_some(std::as_writable_bytes(std::span(buffer_).subspan(kept))));
    at_end_ = buffer_.size() == kept;
  }
}

void TextRows::split(std::string_view line) {
  fields_.clear();
  const char delimiter = delimiter_.value_or(' ');
  for (bool more = true; more;) {
    if (delimiter == ' ') line = without_blanks(line);
    const size_t end =
        find_unquoted(line, [&](size_t at) { return delimiter == ' ' ? is_blank(line[at]) : line[at] == delimiter; });
    std::string_view field = without_blanks(line.substr(0, end));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"') field = field.substr(1, field.size() - 2);
    fields_.push_back(field);
    more = end < line.size();
    if (more) line.remove_prefix(end + 1);
  }
}

void TextRows::learn_layout(std::string_view first_row) {
  delimiter_ = find_delimiter(comment_);
  split(comment_);
  leading_comment_.assign(fields_.begin(), fields_.end());
  delimiter_ = declared_delimiter_.value_or(find_delimiter(without_blanks(first_row)));
}

bool TextRows::row_is_empty() const {
  return std::ranges::all_of(fields_, &std::string_view::empty);
}

bool TextRows::next() {
  constexpr std::string_view kDeclaration = "sep=";
  follows_blank_ = false;
  for (std::string_view line; next_line(line);) {
    if (line_number_ == 1 && line.size() == kDeclaration.size() + 1 && line.starts_with(kDeclaration)) {
      declared_delimiter_ = line.back();
      continue;
    }
    const size_t hash = find_unquoted(line, [&](size_t at) {
      return line[at] == '#' && (at == 0 || is_blank(line[at - 1])) && starts_comment(line.substr(at));
    });
    const std::string_view row = line.substr(0, hash);
    if (without_blanks(row).empty()) {
      if (hash == line.size()) follows_blank_ = true;
      if (!delimiter_ && hash < line.size()) comment_ = without_blanks(line.substr(hash + 1));
      continue;
    }
    if (!delimiter_) learn_layout(row);
    split(row);
    return true;
  }
  return false;
}

}  // namespace sluice
