#include "sluice/stages/common/candidate_numbers.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

namespace sluice {
namespace {

TEST(LineWriter, RoundsCoordinatesAsPrintfDoes) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20000; ++round) {
    // Few digits, and halves of the last digit that is written.
    const auto digits = static_cast<double>(round % 2 == 0 ? random() % 1000 : (random() % 2'000'000'000'000'000) * 5);
    const double step = (round % 3 == 0 ? -digits : digits) * std::pow(10.0, static_cast<double>(random() % 36) - 22);
    const Coordinate coordinate{.step = step};
    const u64 index = round % 4 == 0 ? random() % 1000 : 1;
    std::string wanted = fmt::format("{:.15g}", coordinate.at(index));
    if (wanted.find_first_of(".e") == std::string::npos) wanted += ".0";
    std::string text;
    LineWriter line(text);
    line.add_coordinate(coordinate, index);
    line.flush();
    ASSERT_EQ(text, wanted);
  }
}

TEST(LineWriter, KeepsTheOrderOfALongLine) {
  std::string text = "before";
  std::string wanted = text;
  LineWriter line(text);
  for (size_t length = 0; length < 600; ++length) {
    const std::string word(length % 100, 'x');
    const i128 integer = -(i128{1} << (length % 127));
    line.add(word).add(',').add_integer(integer);
    wanted += fmt::format("{},{}", word, integer);
  }
  line.flush();
  EXPECT_EQ(text, wanted);
}

}  // namespace
}  // namespace sluice
