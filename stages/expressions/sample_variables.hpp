// What an expression over samples may name: input streams, tables, and the indices and coordinates of a frame's axes.
#pragma once

#include "sluice/stages/expressions/compiler.hpp"
#include "sluice/stages/expressions/sample_terms.hpp"

namespace sluice::expressions {

class SampleVariables {
 public:
  // It starts with the axes of the stream that the expression makes. An input or a table hides an axis of its name.
  explicit SampleVariables(const StreamInfo& output);

  void add_input(const std::string& name, u32 number, const StreamInfo& stream);
  void add_table(const std::string& name, FrameTable table, bool is_whole);
  // Whether an input or a table has this name.
  [[nodiscard]] bool has(const std::string& name) const;

  // Throws an InputError.
  [[nodiscard]] std::vector<Term> terms_of(const Expression& expression, const Constants& constants) const;

 private:
  void add(Variable variable, std::function<Term()> term);
  void add_axis(const StreamInfo& output, size_t place);

  std::vector<Variable> variables_;  // the latest first
  std::vector<std::function<Term()>> terms_;
  size_t of_axes_ = 0;  // how many of them
};

}  // namespace sluice::expressions
