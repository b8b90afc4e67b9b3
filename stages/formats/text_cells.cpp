#include "sluice/stages/formats/text_cells.hpp"

#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

constexpr std::string_view kCellDigits = "0123456789";

size_t digits_at(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of(kCellDigits, at), text.size()) - at;
}

// Only whole groups of three count, so that 1,5 is never fifteen.
std::string without_thousands_marks(std::string_view cell, std::string_view mark) {
  const size_t sign = cell.starts_with('-') || cell.starts_with('+') ? 1 : 0;
  size_t at = sign + digits_at(cell, sign);
  if (at == sign || at > sign + 3 || cell[sign] == '0') return std::string(cell);
  std::string plain(cell.substr(0, at));
  for (; cell.substr(at).starts_with(mark) && digits_at(cell, at + mark.size()) == 3; at += mark.size() + 3)
    plain += cell.substr(at + mark.size(), 3);
  return plain += cell.substr(at);
}

// Digits and letters of every script count.
bool has_digit_but_no_letter(std::string_view cell) {
  const auto text = icu::UnicodeString::fromUTF8(cell);
  const std::span units(text.getBuffer(), text.length());
  return std::ranges::any_of(units, u_isdigit) && std::ranges::none_of(units, u_isalpha);
}

}  // namespace

std::string_view NumberSpelling::plain(std::string_view cell) {
  const char point = mark_ == DecimalMark::comma ? '.' : ',';
  const auto is_usual = [&](char letter) {
    return letter > ' ' && letter <= '~' && letter != point && letter != ',' && letter != '_';
  };
  if (std::ranges::all_of(cell, is_usual)) return cell;
  plain_ = without_digit_separators(cell);
  constexpr std::string_view kTypesetMinus = "\u2212";
  if (plain_.starts_with(kTypesetMinus)) plain_.replace(0, kTypesetMinus.size(), "-");
  if (mark_) {
    for (const std::string_view thousands : {mark_ == DecimalMark::comma ? "." : ",", " ", "\u00a0", "\u202f"})
      plain_ = without_thousands_marks(plain_, thousands);
  }
  // The two change places, which spoils a number that still has a point.
  for (char& letter : plain_) {
    if (letter == ',' && mark_ != DecimalMark::point) {
      letter = '.';
    } else if (letter == '.' && mark_ == DecimalMark::comma) {
      letter = ',';
    }
  }
  return plain_;
}

bool is_number(std::string_view cell) {
  return parses_as<double>(NumberSpelling().plain(cell));
}

bool is_number_with(std::string_view cell, DecimalMark mark) {
  return parses_as<double>(NumberSpelling(mark).plain(cell));
}

bool has_doubtful_mark(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_of("0123456789.,"), cell.size()));
  return std::ranges::any_of(std::array{",", "."}, [&](const char* mark) {
    const std::string whole = without_thousands_marks(cell, mark);
    return whole.size() + 1 == cell.size() && parses_as<i64>(whole);
  });
}

bool marks_missing_value(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kMarks{"NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "-", "?"};
  return std::ranges::find(kMarks, cell) != kMarks.end() ||
         (cell.starts_with('#') && (cell == "#N/A" || cell.ends_with('!') || cell.ends_with('?')));
}

bool is_name(std::string_view cell) {
  return !cell.empty() && !is_number(cell) && !marks_missing_value(cell) && cell.find_first_of("0123456789+-.") != 0 &&
         !has_digit_but_no_letter(cell);
}

std::string without_advice_on_keys(const std::string& cause) {
  return cause.substr(0, std::min(cause.find("; 'columns'"), cause.find(", or set 'decimal")));
}

void DecimalMarks::note(std::string_view cell, u64 line, bool is_read) {
  const auto keep_first = [&](std::optional<Sighting>& sighting) {
    if (!sighting) sighting = Sighting{std::string(cell.substr(0, 40)), line};
  };
  if (cell.find(',') != std::string_view::npos) {
    if (is_read) keep_first(comma_);
    if (!sure_comma_ && is_number(cell) && !has_doubtful_mark(cell)) keep_first(sure_comma_);
  } else if (is_read && !doubtful_point_ && cell.find('.') != std::string_view::npos) {
    keep_first(point_);
    if (cell.size() <= std::string_view("\u2212123.456").size() && has_doubtful_mark(cell)) keep_first(doubtful_point_);
  }
}

void DecimalMarks::refuse_if_doubtful() const {
  const auto refuse_both = [&](const Sighting& comma, const Sighting& point) {
    throw InputError(fmt::format("line {}: '{}' has a comma, and line {}: '{}' a point; {}", comma.line, comma.cell,
                                 point.line, point.cell, kDecimalAdvice));
  };
  if (comma_ && point_) refuse_both(*comma_, *point_);
  if (sure_comma_ && doubtful_point_) refuse_both(*sure_comma_, *doubtful_point_);
  if (comma_ && !sure_comma_) {
    throw InputError(fmt::format("line {}: '{}' has a comma that may mark decimals or thousands; {}", comma_->line,
                                 comma_->cell, kDecimalAdvice));
  }
}

}  // namespace sluice
