// An expression over samples, reduced to the terms that differ from one frame to the next, each with its range.
#pragma once

#include <optional>

#include "sluice/stages/common/frame_table.hpp"
#include "sluice/stages/expressions/program.hpp"

namespace sluice::expressions {

struct Term {
  // `load` for an input, and `constant` for a table: all that depends on no input is worked out beforehand.
  Op op = Op::constant;
  u32 left = 0;  // its operands, or the number of its input
  u32 right = 0;
  FrameTable table{};

  bool is_whole = false;
  bool is_truth = false;
  Exact low = 0;  // these bound a whole term, or a table
  Exact high = 0;
  double degree = 0;  // the power of the inputs' unit that it has, or NaN if it mixes several

  static Term of_input(u32 number, SampleType type);
  static Term of_table(FrameTable table, bool is_whole);

  [[nodiscard]] bool is_table() const { return op == Op::constant; }
  [[nodiscard]] bool is_operation() const { return op != Op::constant && op != Op::load; }
  // Whether it is whole, and a signed integer of this many bits holds it.
  [[nodiscard]] bool fits_bits(int bits) const;
};

// Gives the terms that the program's result needs, each once and after its operands, so that the result is the last.
// `variable` gives the term for a load. Throws an InputError.
std::vector<Term> terms_of(const Program& program, const std::function<Term(u32)>& variable);

}  // namespace sluice::expressions
