// Works out an expression for every sample, in one pass over its inputs.
//
// The expression is a short program. Each instruction is chosen once for a strip on the CPU, and once for a thread's
// vector on the GPU. What lies between two instructions stays in the first-level cache, or in registers and shared
// memory. With no instructions, the pass copies a part of each frame.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/tile.hpp"
#include "sluice/kernels/formula/operations.hpp"

namespace sluice {

// Where an input's samples lie for each of the output's. It may have longer axes, or lack some.
struct SampleLayout {
  struct Step {
    WideDivisor length{kUnbounded};
    u64 stride = 1;  // 0 where one sample serves the whole axis
  };

  static constexpr u32 kMostAxes = kMaxFrameAxes + 2;  // with time, and the parts of a complex sample

  u32 rank = 0;
  Step axes[kMostAxes]{};  // NOLINT(*-avoid-c-arrays): from the innermost out. The last has no end.

  // Adds the next axis outwards. It joins the one before, if the input's samples go on evenly over both.
  void add_axis(u64 length, u64 stride);

  // Whether whole vectors can be read as they lie.
  [[nodiscard]] bool has_long_runs() const { return axes[0].stride == 1 && axes[0].length.value() >= 32; }
};

struct FormulaInput {
  SampleReader from;  // from the sample that the output's first one meets. Its steps need long runs.
  SampleLayout layout;
};

struct FormulaOperand {
  enum class Kind : std::uint8_t { previous, slot, table };

  Kind kind = Kind::slot;
  std::uint8_t index = 0;  // of the slot, or of the table's period
  u32 start = 0;           // of the table, in values. It is laid out as a SampleStep's levels are.
};

struct FormulaInstruction {
  static constexpr std::uint8_t kNoSlot = 255;

  FormulaOperand left;
  FormulaOperand right;
  expressions::Op op{};
  std::uint8_t slot = kNoSlot;  // that keeps its result, if any instruction but the next needs that
};

struct FormulaPass {
  struct Period {
    Divisor cells{1};
  };

  static constexpr u32 kMostInputs = 8;
  static constexpr u32 kMostSlots = 23;

  ValueType type = ValueType::int32;  // of all values and tables
  u32 input_count = 0;
  u32 slots = 0;  // the first ones start with the inputs
  u32 instruction_count = 0;
  const FormulaInstruction* instructions = nullptr;
  const std::byte* tables = nullptr;
  FormulaOperand result;
  SampleWriter to;  // it may take integers from a type that is real, if all results are whole
  u64 count = 0;
  // NOLINTBEGIN(*-avoid-c-arrays): a kernel indexes them where they lie among its parameters
  Period periods[kMaxFrameAxes + 1]{};
  FormulaInput inputs[kMostInputs]{};
  // NOLINTEND(*-avoid-c-arrays)
};

// What a Value becomes where the output is of the other kind: integers for reals, or reals for integers.
template <class Value>
using OtherKind = std::conditional_t<std::is_same_v<Value, float>, std::int32_t,
                                     std::conditional_t<std::is_same_v<Value, double>, i64, double>>;

void run_formula(const Queue& queue, const FormulaPass& pass);
void run_formula_on_gpu(const Queue& queue, const FormulaPass& pass);

}  // namespace sluice
