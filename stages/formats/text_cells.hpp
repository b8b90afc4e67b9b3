// What one cell of a text table holds.
#pragma once

#include <charconv>
#include <cmath>

#include "sluice/stages/formats/format.hpp"

namespace sluice {

template <class T>
bool parse_plain(std::string_view text, T& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && after == text.data() + text.size();
}

template <class T>
bool parses_as(std::string_view text) {
  T value{};
  return parse_plain(text, value);
}

// Integers may be written as reals, as numpy.savetxt does.
template <class T>
bool parse_sample(std::string_view text, T& sample) {
  if (parse_plain(text, sample)) return true;
  double real = 0;
  if (!std::is_integral_v<T> || !parse_plain(text, real) || !(std::abs(real) <= 0x1p53)) return false;
  sample = static_cast<T>(static_cast<i64>(real));
  return static_cast<double>(sample) == real;
}

// Rewrites a number as from_chars() wants it, with a decimal point and no thousands separators.
class NumberSpelling {
 public:
  // With no mark, a comma is a decimal one as a point is, and only `_` parts thousands.
  explicit NumberSpelling(std::optional<DecimalMark> mark = {}) : mark_(mark) {}
  // The result lasts until the next call. What is no number stays so.
  std::string_view plain(std::string_view cell);

 private:
  std::optional<DecimalMark> mark_;
  std::string plain_;
};

// It takes either decimal mark.
bool is_number(std::string_view cell);
bool is_number_with(std::string_view cell, DecimalMark mark);
// Whether the cell is like 1,200 or 1.200, whose mark may be a decimal one or part thousands.
bool has_doubtful_mark(std::string_view cell);
bool marks_missing_value(std::string_view cell);
// Tells a column's name from a missing or spoilt number, so that a first row with one is not lost as a header.
bool is_name(std::string_view cell);

inline constexpr std::string_view kDecimalAdvice =
    "write numbers with a decimal point and no thousands separator, or set 'decimal' to point or comma";

// Shortens a message of the text reader for a table that is not a source, and so has no keys to set.
std::string without_advice_on_keys(const std::string& cause);

// Watches that a table whose decimal mark was not given leaves no doubt about it.
class DecimalMarks {
 public:
  // `is_read` if the cell is to be a sample. Others can still show what commas mean.
  void note(std::string_view cell, u64 line, bool is_read);
  // Throws an InputError.
  void refuse_if_doubtful() const;

 private:
  struct Sighting {
    std::string cell;
    u64 line = 0;
  };

  std::optional<Sighting> sure_comma_;      // in any cell, and not as in 1,200
  std::optional<Sighting> comma_;           // in a sample
  std::optional<Sighting> point_;           // in a sample
  std::optional<Sighting> doubtful_point_;  // in a sample, as in 1.200
};

}  // namespace sluice
