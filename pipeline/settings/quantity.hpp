// Numbers with units, durations and rates: reading, converting and printing them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/kernels/portable.hpp"

namespace sluice {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

inline constexpr long double kSecondsPerDay = 86400;

constexpr double seconds_in(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// A number as typed, such as "240", "60 GeV" or "40us". Any 64-bit integer is held exactly.
struct Quantity {
  long double number = 0;
  std::string unit;
};

// Decimal and finite, whatever the locale.
std::optional<Quantity> parse_quantity(std::string_view text);

// The quantity's number in `unit`, if the two differ by no more than an SI prefix.
std::optional<long double> convert_to(const Quantity& quantity, std::string_view unit);

// Removes the rounding error of a conversion that was meant to give a whole number.
long double snap_to_whole(long double number);

std::string format_duration(Duration duration);
std::string format_bytes(u64 bytes);
// As in "4.13 M", ready for its unit.
std::string format_rate(double per_second);

}  // namespace sluice
