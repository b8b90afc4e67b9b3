#include "sluice/stages/common/candidate_numbers.hpp"

#include <fmt/format.h>

#include <cmath>

namespace sluice {
namespace {

constexpr int kCoordinateDigits = 15;
constexpr std::array<i64, kCoordinateDigits + 4> kPowersOfTen = [] {
  std::array<i64, kCoordinateDigits + 4> powers{1};
  for (size_t power = 1; power < powers.size(); ++power) powers[power] = 10 * powers[power - 1];
  return powers;
}();

template <class... Precision>
char* write_digits(char* to, char* limit, double value, Precision... precision) {
  char* const end = std::to_chars(to, limit, value, precision...).ptr;
  const bool is_real = std::any_of(to, end, [](char letter) { return letter == '.' || letter == 'e'; });
  return is_real ? end : std::copy_n(".0", 2, end);
}

// With so many significant digits. One product gives them in a quarter of the library's time, unless the number needs
// an exponent or lies near a tie.
char* write_rounded(char* to, char* limit, double value, int digits) {
  const auto power = [](int exponent) { return static_cast<double>(kPowersOfTen[exponent]); };
  int places = digits + 3;
  while (places > 0 && std::abs(value) * power(places) >= power(digits)) --places;
  const double scaled = std::abs(value) * power(places);  // under 1e15, it is right to a sixteenth
  const double whole = std::rint(scaled);
  if (scaled < power(digits - 1) || whole >= power(digits) || std::abs(scaled - whole) > 0.4)
    return write_digits(to, limit, value, std::chars_format::general, digits);
  const i64 one = kPowersOfTen[places];
  if (value < 0) *to++ = '-';
  char* const point = std::to_chars(to, limit, static_cast<i64>(whole) / one).ptr;
  char* end = std::to_chars(point, limit, one + (static_cast<i64>(whole) % one)).ptr;  // the 1 keeps leading zeros
  *point = '.';
  while (end[-1] == '0') --end;
  if (end == point + 1) *end++ = '0';
  return end;
}

}  // namespace

void LineWriter::add_wide(i128 value) {
  add(fmt::to_string(value));
}

void LineWriter::add_real(double value) {
  if (std::isnan(value)) {
    add("null");
  } else if (std::isinf(value)) {
    add(value < 0 ? "-" : "").add(kJsonInfinity);
  } else {
    char* const to = room();
    wrote_to(write_digits(to, to + kRoom, value));
  }
}

// Listed coordinates are the user's own numbers. Computed ones lose the noise of start + step * index.
void LineWriter::add_coordinate(const Coordinate& coordinate, u64 index) {
  const double value = coordinate.at(index);
  // Such as microseconds on a Unix time: rounding would give neighbours one coordinate.
  const bool needs_every_digit = std::abs(coordinate.step) < std::abs(value) * 1e-13;
  if (!coordinate.table.empty() || !std::isfinite(value) || needs_every_digit) return add_real(value);
  const bool cancels = value != 0 && std::abs(coordinate.start) > std::abs(value);
  const double lost = cancels ? std::ceil(std::log10(std::abs(coordinate.start / value))) : 0;
  if (lost >= kCoordinateDigits) return add_real(0.0);
  char* const to = room();
  wrote_to(write_rounded(to, to + kRoom, value, kCoordinateDigits - static_cast<int>(lost)));
}

double coordinate_as_written(const Coordinate& coordinate, u64 index) {
  std::string text;
  LineWriter line(text);
  line.add_coordinate(coordinate, index);
  line.flush();
  double value = coordinate.at(index);  // stays if it is not finite
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

std::array<u64, kMaxFrameAxes + 1> index_of(const Candidate& candidate, std::span<const Axis> axes) {
  std::array<u64, kMaxFrameAxes + 1> index{candidate.frame};
  u64 cell = candidate.cell;
  for (size_t axis = axes.size() - 1; axis > 0; cell /= axes[axis--].length) {
    index[axis] = axes[axis].first_index + (cell % axes[axis].length);
  }
  return index;
}

}  // namespace sluice
