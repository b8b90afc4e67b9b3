// Turns the terms of an expression over samples into a formula kernel's program, or into steps for another kernel.
#pragma once

#include "sluice/kernels/formula/formula.hpp"
#include "sluice/stages/expressions/sample_terms.hpp"

namespace sluice::expressions {

class SampleCode {
 public:
  // `output` is the type that the user chose, if any. Throws an InputError if the expression is too large.
  SampleCode(const std::vector<Term>& terms, std::span<const SampleType> inputs, const FrameTable::Shape& frame,
             std::optional<SampleType> output);

  [[nodiscard]] SampleType output_type() const { return output_type_; }
  [[nodiscard]] bool may_clamp() const { return may_clamp_; }
  // Its tables and instructions, for the device.
  [[nodiscard]] std::span<const std::byte> constants() const { return constants_; }

  // The pass but for its inputs, output and count. `constants` is the copy on the device.
  [[nodiscard]] FormulaPass pass(const std::byte* constants) const;

  // How many SampleSteps do the same, if any can.
  [[nodiscard]] std::optional<u32> step_count() const { return step_count_; }
  void add_steps(SampleSteps& steps, const std::byte* constants) const;

 private:
  void choose_types(const std::vector<Term>& terms, std::span<const SampleType> inputs,
                    std::optional<SampleType> output);
  FormulaOperand add_table(const FrameTable& table, const FrameTable::Shape& frame);
  void write_instructions(const std::vector<Term>& terms, const FrameTable::Shape& frame);
  [[nodiscard]] bool suits_steps(const std::vector<Term>& terms, SampleType input) const;

  FormulaPass pass_;
  SampleType output_type_{};
  bool may_clamp_ = false;
  std::vector<u64> periods_;
  std::vector<FormulaInstruction> instructions_;
  std::vector<std::byte> constants_;
  u64 table_bytes_ = 0;
  std::optional<u32> step_count_;
};

}  // namespace sluice::expressions
