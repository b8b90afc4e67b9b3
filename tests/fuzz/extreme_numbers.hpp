// A mutation that tries the ends of numbers' ranges.
#pragma once

#include <array>
#include <random>
#include <string>

namespace sluice::fuzz {

// Replaces a number that is written as text. Changing bytes at random would seldom spell any of these.
inline void put_extreme_number(std::string& text, std::minstd_rand& random) {
  constexpr std::array<std::string_view, 24> kNumbers{"0",
                                                      "1",
                                                      "2",
                                                      "3",
                                                      "7",
                                                      "-1",
                                                      "0.5",
                                                      "65536",
                                                      "16777216",
                                                      "2147483647",
                                                      "2147483648",
                                                      "4294967296",
                                                      "68719476736",
                                                      "1152921504606846976",
                                                      "9223372036854775808",
                                                      "18446744073709551615",
                                                      "1e19",
                                                      "1e39",
                                                      "1e308",
                                                      "-1e308",
                                                      "1e-300",
                                                      "1e-320",
                                                      "nan",
                                                      "inf"};
  const size_t at = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (at == std::string::npos) return;
  size_t begin = text.find_last_not_of("0123456789.-", at) + 1;
  size_t end = std::min(text.find_first_not_of("0123456789.", at), text.size());
  std::string number(kNumbers.at(random() % kNumbers.size()));
  // Mostly what follows keeps its place, which cards and records of a stated length need.
  if (random() % 4 != 0) {
    while (end - begin < number.size() && begin > 1 && text.compare(begin - 2, 2, "  ") == 0) --begin;
    while (end - begin < number.size() && end < text.size() && text[end] == ' ') ++end;
    if (number.size() < end - begin) number.insert(0, end - begin - number.size(), ' ');
  }
  text.replace(begin, end - begin, number);
}

}  // namespace sluice::fuzz
