// A candidate's numbers, the same in JSON, CSV, Python and expressions.
#pragma once

#include <charconv>
#include <utility>

#include "sluice/pipeline/calendar.hpp"

namespace sluice {

// JSON has no infinity. This is a valid number that most readers take for one.
inline constexpr std::string_view kJsonInfinity = "1e999";

// Adds text and numbers to a string. It gathers them first, since appending each would cost more than its digits.
class LineWriter {
 public:
  explicit LineWriter(std::string& out) : out_(out) {}

  LineWriter& add(char letter) {
    *room() = letter;
    ++size_;
    return *this;
  }
  LineWriter& add(std::string_view text) {
    if (text.size() > kRoom) {
      flush();
      out_ += text;
    } else {
      wrote_to(std::ranges::copy(text, room()).out);
    }
    return *this;
  }
  void add_integer(i128 value) {
    if (value != static_cast<i64>(value)) return add_wide(value);
    char* const to = room();
    wrote_to(std::to_chars(to, to + kRoom, static_cast<i64>(value)).ptr);
  }
  // The shortest text that reads back as the same double, and as a float. One that is not finite is as JSON has it.
  void add_real(double value);
  void add_coordinate(const Coordinate& coordinate, u64 index);
  // Call it at the end.
  void flush() { out_.append(text_.data(), std::exchange(size_, 0)); }

 private:
  static constexpr size_t kRoom = 64;  // for any number

  char* room() {
    if (size_ + kRoom > text_.size()) [[unlikely]]
      flush();
    return text_.data() + size_;
  }
  void wrote_to(const char* end) { size_ = end - text_.data(); }
  void add_wide(i128 value);

  std::string& out_;
  size_t size_ = 0;
  std::array<char, 512> text_;
};

// What the text from add_coordinate() reads back as.
double coordinate_as_written(const Coordinate& coordinate, u64 index);

// A candidate's position on each axis.
std::array<u64, kMaxFrameAxes + 1> index_of(const Candidate& candidate, std::span<const Axis> axes);

}  // namespace sluice
