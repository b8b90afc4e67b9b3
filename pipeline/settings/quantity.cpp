#include "sluice/pipeline/settings/quantity.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

// Micro has four spellings: the letter, the micro sign, that sign as Western Windows saves it, and Greek mu.
constexpr std::array<std::pair<std::string_view, int>, 12> kPrefixes{{{"", 0},
                                                                      {"p", -12},
                                                                      {"n", -9},
                                                                      {"u", -6},
                                                                      {"\u00b5", -6},
                                                                      {"\xb5", -6},
                                                                      {"\u03bc", -6},
                                                                      {"m", -3},
                                                                      {"k", 3},
                                                                      {"M", 6},
                                                                      {"G", 9},
                                                                      {"T", 12}}};

}  // namespace

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = without_spaces(text);
  const std::string plain = without_digit_separators(text.starts_with('+') ? text.substr(1) : text);
  const char* const end = plain.data() + plain.size();
  double real = 0;
  const auto [after, error] = std::from_chars(plain.data(), end, real);
  if (error != std::errc{} || !std::isfinite(real)) return std::nullopt;

  Quantity quantity{real, std::string(without_spaces({after, end}))};
  const bool negative = plain.starts_with('-');
  u64 magnitude = 0;
  if (const auto whole = std::from_chars(plain.data() + (negative ? 1 : 0), after, magnitude);
      whole.ec == std::errc{} && whole.ptr == after) {
    quantity.number = (negative ? -1.0L : 1.0L) * static_cast<long double>(magnitude);
  }
  if (quantity.unit.find_first_of("0123456789.,:-+") == 0) return std::nullopt;
  return quantity;
}

std::optional<long double> convert_to(const Quantity& quantity, std::string_view unit) {
  for (const auto& [from_prefix, from_power] : kPrefixes) {
    if (!quantity.unit.starts_with(from_prefix) || quantity.unit.size() == from_prefix.size()) continue;
    const std::string_view base = std::string_view(quantity.unit).substr(from_prefix.size());
    for (const auto& [to_prefix, to_power] : kPrefixes) {
      if (unit.starts_with(to_prefix) && unit.substr(to_prefix.size()) == base) {
        return quantity.number * std::pow(10.0L, from_power - to_power);
      }
    }
  }
  return std::nullopt;
}

long double snap_to_whole(long double number) {
  const long double whole = std::round(number);
  return std::abs(number - whole) <= 1e-14L * std::abs(whole) ? whole : number;
}

std::string format_duration(Duration duration) {
  auto amount = static_cast<double>(duration.count());
  for (const char* unit : {"ns", "us", "ms"}) {
    if (amount < 999.5) return fmt::format("{:.3g} {}", amount, unit);
    amount /= 1000;
  }
  return fmt::format("{:.{}f} s", amount, amount < 100 ? 2 : 0);
}

std::string format_rate(double per_second) {
  for (const char* prefix : {"", "k", "M"}) {
    if (per_second < 999.5) return fmt::format("{:.3g} {}", per_second, prefix);
    per_second /= 1000;
  }
  return fmt::format("{:.3g} G", per_second);
}

std::string format_bytes(u64 bytes) {
  if (bytes == kUnbounded) return "more than 16 EiB";
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (amount < 999.5) return fmt::format("{:.3g} {}", amount, unit);
    amount /= 1024;
  }
  return fmt::format("{:.3g} EiB", amount);
}

}  // namespace sluice
