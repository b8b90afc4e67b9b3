// A sum of doubles as a long fixed-point number. Each digit of 32 bits has a word of its own, so adding carries
// nothing, and threads can add up to 2^31 terms in any order.
#pragma once

#include <bit>
#include <cmath>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

struct ExactSum {
  static constexpr u32 kWords = 10;
  static constexpr double kLimit = 0x1p96;  // of a term's size. The last digit is worth 2^-224.

  u64* words;  // the greatest first

  // Returns whether the term had no bits beyond the last digit.
  [[nodiscard]] SLUICE_HOST_DEVICE bool add(double term) const {
    term *= 0x1p32 / kLimit;
    for (u32 word = 0; word < kWords && term != 0; ++word) {
      const auto digit = static_cast<i64>(term);
      tally(words + word, static_cast<u64>(digit));
      term = (term - static_cast<double>(digit)) * 0x1p32;
    }
    return term == 0;
  }

  // Rounded once, to the nearest.
  [[nodiscard]] SLUICE_HOST_DEVICE double value() const {
    std::array<u64, kWords> digits{};
    const bool is_negative = carry(1, digits);
    if (is_negative) carry(-1, digits);
    u128 leading = 0;
    double unit = kLimit;
    for (const u64 digit : digits) {
      if (leading >> 64U == 0) {
        leading = (leading << 32U) | digit;
        unit *= 0x1p-32;
      } else if (digit != 0) {
        leading |= 1U;  // far below a double's last bit, where it only breaks a tie
      }
    }
    return static_cast<double>(leading) * (is_negative ? -unit : unit);
  }

 private:
  // Leaves 32 bits in every digit but the first. Returns whether the sum times `sign` is negative.
  SLUICE_HOST_DEVICE bool carry(i64 sign, std::array<u64, kWords>& digits) const {
    i64 carried = 0;
    for (u32 word = kWords; word-- > 0; carried >>= 32U) {
      carried += sign * static_cast<i64>(words[word]);
      digits[word] = word == 0 ? static_cast<u64>(carried) : static_cast<u32>(carried);
    }
    return carried < 0;
  }
};

}  // namespace sluice
