#include "sluice/stages/common/candidate_numbers.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace sluice {
namespace {

template <class... Precision>
void append_digits(std::string& out, double value, Precision... precision) {
  if (std::isnan(value)) {
    out += "null";
  } else if (std::isinf(value)) {
    out.append(value < 0 ? "-" : "").append(kJsonInfinity);
  } else {
    std::array<char, 32> text{};
    const std::string_view digits(text.data(),
                                  std::to_chars(text.data(), text.data() + text.size(), value, precision...).ptr);
    out.append(digits).append(digits.find_first_of(".e") == std::string_view::npos ? ".0" : "");
  }
}

}  // namespace

void append_integer(std::string& out, i128 value) {
  if (value == static_cast<i64>(value)) {
    const fmt::format_int digits(static_cast<i64>(value));
    out.append(digits.data(), digits.size());
  } else {
    fmt::format_to(std::back_inserter(out), "{}", value);
  }
}

void append_real(std::string& out, double value) {
  append_digits(out, value);
}

// Listed coordinates are the user's own numbers. Computed ones lose the noise of start + step * index.
void append_coordinate(std::string& out, const Coordinate& coordinate, u64 index) {
  constexpr int kDigits = 15;
  const double value = coordinate.at(index);
  // Such as microseconds on a Unix time: rounding would give neighbours one coordinate.
  const bool needs_every_digit = std::abs(coordinate.step) < std::abs(value) * 1e-13;
  if (!coordinate.table.empty() || !std::isfinite(value) || needs_every_digit) return append_real(out, value);
  const double lost = value == 0 ? 0 : std::ceil(std::log10(std::max(std::abs(coordinate.start / value), 1.0)));
  if (lost >= kDigits) return append_real(out, 0.0);
  append_digits(out, value, std::chars_format::general, kDigits - static_cast<int>(lost));
}

double coordinate_as_written(const Coordinate& coordinate, u64 index) {
  std::string text;
  append_coordinate(text, coordinate, index);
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
