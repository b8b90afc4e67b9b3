#include "sluice/stages/expressions/sample_code.hpp"

#include <fmt/format.h>

#include <cfloat>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice::expressions {
namespace {

// With the sign, the bits of the integers that each float holds exactly.
constexpr int kFloatBits = FLT_MANT_DIG + 1;
constexpr int kDoubleBits = DBL_MANT_DIG + 1;

u64 bytes_of_value(ValueType type) {
  return visit_value_type(type, []<class Value>(Value) { return u64{sizeof(Value)}; });
}

// Whether float32 serves for it: a whole result keeps every digit, and no entry of a table is out of range.
bool suits_float(const Term& term) {
  if (!term.is_table()) return !term.is_whole || term.fits_bits(kFloatBits);
  return std::ranges::all_of(term.table.numbers(), [](Exact number) {
    return !std::isnormal(number) || (std::abs(number) >= FLT_MIN && std::abs(number) <= FLT_MAX);
  });
}

}  // namespace

SampleCode::SampleCode(const std::vector<Term>& terms, std::span<const SampleType> inputs,
                       const FrameTable::Shape& frame, std::optional<SampleType> output) {
  pass_.input_count = static_cast<u32>(inputs.size());
  choose_types(terms, inputs, output);
  write_instructions(terms, frame);
  table_bytes_ = constants_.size();
  const auto program = std::as_bytes(std::span(instructions_));
  constants_.insert(constants_.end(), program.begin(), program.end());
  if (inputs.size() == 1 && suits_steps(terms, inputs[0])) step_count_ = pass_.instruction_count;
}

void SampleCode::choose_types(const std::vector<Term>& terms, std::span<const SampleType> inputs,
                              std::optional<SampleType> output) {
  const auto all_fit = [&](int bits) {
    const auto fits = [bits](const Term& term) { return term.fits_bits(bits); };
    return std::ranges::all_of(terms, fits) &&
           std::ranges::all_of(inputs, [&](SampleType type) { return fits(Term::of_input(0, type)); });
  };
  const bool are_narrow =
      std::ranges::all_of(inputs, [](SampleType type) { return real_type_for(type) == SampleType::float32; });
  const bool wants_reals = output && is_float(*output) && all_fit(kDoubleBits);
  const Term& result = terms.back();
  bool is_whole = result.is_whole;
  if (all_fit(128) && !wants_reals) {
    pass_.type = all_fit(32) ? ValueType::int32 : all_fit(64) ? ValueType::int64 : ValueType::int128;
  } else {
    const bool in_floats = are_narrow && output != SampleType::float64 && std::ranges::all_of(terms, suits_float) &&
                           (!is_whole || result.fits_bits(kFloatBits));
    pass_.type = in_floats ? ValueType::float32 : ValueType::float64;
    is_whole = result.fits_bits(kDoubleBits);
  }

  output_type_ = are_narrow ? SampleType::float32 : SampleType::float64;
  if (is_whole) output_type_ = result.fits_bits(32) ? SampleType::int32 : SampleType::int64;
  if (result.is_truth) output_type_ = SampleType::uint8;
  if (result.op == Op::load && inputs[result.left] == SampleType::uint64) output_type_ = SampleType::uint64;
  if (output && (is_whole || is_float(*output))) output_type_ = *output;
  const Term limits = Term::of_input(0, output_type_);
  may_clamp_ = limits.is_whole && (result.low < limits.low || result.high > limits.high);
}

FormulaOperand SampleCode::add_table(const FrameTable& table, const FrameTable::Shape& frame) {
  const u64 period = table.period_in(frame);
  const u64 start = constants_.size() / bytes_of_value(pass_.type);
  if (period > FrameTable::kMostCells || start > UINT32_MAX)
    throw InputError(fmt::format("only frames of up to {} samples can have a number for each", FrameTable::kMostCells));
  visit_value_type(pass_.type, [&]<class Value>(Value) {
    constants_.resize(constants_.size() + padded((period + SampleStep::kLevelsRepeated) * sizeof(Value)));
    Value* values = reinterpret_cast<Value*>(constants_.data()) + start;
    for (u64 cell = 0; cell < period; ++cell) values[cell] = static_cast<Value>(table.at(cell, frame));
    for (u64 more = 0; more < SampleStep::kLevelsRepeated; ++more) values[period + more] = values[more];
  });
  const auto index = static_cast<std::uint8_t>(std::ranges::find(periods_, period) - periods_.begin());
  if (index == periods_.size()) pass_.periods[index].cells = Divisor(periods_.emplace_back(period));
  return {FormulaOperand::Kind::table, index, static_cast<u32>(start)};
}

void SampleCode::write_instructions(const std::vector<Term>& terms, const FrameTable::Shape& frame) {
  // Terms and slots are last used by the instruction with this number.
  std::vector<size_t> last_use(terms.size());
  std::vector<size_t> slot_last_use(pass_.input_count);
  size_t count = 0;
  for (const Term& term : terms) {
    if (term.is_operation()) last_use[term.left] = last_use[term.right] = count++;
  }
  std::vector<FormulaOperand> places(terms.size());
  for (size_t index = 0; index < terms.size(); ++index) {
    const Term& term = terms[index];
    if (term.is_table()) places[index] = add_table(term.table, frame);
    if (term.op != Op::load) continue;
    places[index] = {FormulaOperand::Kind::slot, static_cast<std::uint8_t>(term.left)};
    slot_last_use[term.left] = last_use[index];
  }

  size_t latest = terms.size();
  const auto operand = [&](size_t index) {
    return index == latest ? FormulaOperand{FormulaOperand::Kind::previous} : places[index];
  };
  for (size_t index = 0; index < terms.size(); ++index) {
    const Term& term = terms[index];
    if (!term.is_operation()) continue;
    const size_t number = instructions_.size();
    instructions_.push_back({operand(term.left), operand(term.right), term.op});
    latest = index;
    if (last_use[index] <= number + 1) continue;
    auto free = std::ranges::find_if(slot_last_use, [&](size_t last) { return last <= number; });
    if (free == slot_last_use.end()) free = slot_last_use.emplace(free);
    if (slot_last_use.size() > FormulaPass::kMostSlots) {
      throw InputError(
          fmt::format("it needs over {} values at once; split it into two formulas", FormulaPass::kMostSlots));
    }
    *free = last_use[index];
    instructions_.back().slot = static_cast<std::uint8_t>(free - slot_last_use.begin());
    places[index] = {FormulaOperand::Kind::slot, instructions_.back().slot};
  }
  pass_.result = operand(terms.size() - 1);
  pass_.slots = static_cast<u32>(slot_last_use.size());
  pass_.instruction_count = static_cast<u32>(count);
}

bool SampleCode::suits_steps(const std::vector<Term>& terms, SampleType input) const {
  const bool keeps_type = (pass_.type == ValueType::int32 && output_type_ == SampleType::int32) ||
                          (pass_.type == ValueType::float32 && output_type_ == SampleType::float32) ||
                          (pass_.type == ValueType::float64 && output_type_ == SampleType::float64);
  const auto is_step = [&](const Term& term) {
    if (term.op == Op::load) return true;
    if (term.is_table()) return std::ranges::all_of(term.table.numbers(), [](Exact one) { return std::isfinite(one); });
    const Term& level = terms[term.right];
    if (!level.is_table() || (term.op != Op::subtract && term.op != Op::multiply)) return false;
    // See SampleReader::stored(). An int32 input may itself be 16-bit samples after steps, so it must not grow.
    if (pass_.type != ValueType::int32) return true;
    return size_of(input) <= 2 ? term.fits_bits(18) : term.op == Op::multiply && level.low >= 0 && level.high <= 1;
  };
  return keeps_type && pass_.instruction_count != 0 && pass_.instruction_count <= SampleSteps::kMost &&
         std::ranges::all_of(terms, is_step);
}

FormulaPass SampleCode::pass(const std::byte* constants) const {
  FormulaPass placed = pass_;
  placed.tables = constants;
  placed.instructions = reinterpret_cast<const FormulaInstruction*>(constants + table_bytes_);
  return placed;
}

void SampleCode::add_steps(SampleSteps& steps, const std::byte* constants) const {
  for (const FormulaInstruction& instruction : instructions_) {
    steps.add({.kind = instruction.op == Op::multiply ? SampleStep::Kind::multiply : SampleStep::Kind::subtract,
               .type = pass_.type,
               .levels = constants + (instruction.right.start * bytes_of_value(pass_.type)),
               .period = pass_.periods[instruction.right.index].cells});
  }
}

}  // namespace sluice::expressions
