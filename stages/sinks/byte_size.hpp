// Reads sizes such as `256 MiB`.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

inline u64 bytes_in(const Quantity& size) {
  std::optional<long double> bytes = size.unit.empty() ? size.number : convert_to(size, "B");
  constexpr std::array<std::string_view, 4> kBinaryUnits{"KiB", "MiB", "GiB", "TiB"};
  for (int power = 0; power < std::ssize(kBinaryUnits); ++power) {
    if (size.unit == kBinaryUnits[power]) bytes = std::ldexp(size.number, 10 * (power + 1));
  }
  if (!bytes)
    throw InputError(fmt::format("expected a size such as '10 GB' or '512 MiB', found the unit '{}'", size.unit));
  if (*bytes < 0) throw InputError("a size cannot be negative");
  return static_cast<u64>(std::round(std::min(*bytes, 0x1p63L)));
}

}  // namespace sluice
