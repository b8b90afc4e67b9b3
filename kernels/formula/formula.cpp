#include "sluice/kernels/formula/formula.hpp"

#include <cstring>
#include <utility>

#include "sluice/kernels/base/simd.hpp"

namespace sluice {
namespace {

// All the slots of a strip share this much of the first-level cache.
constexpr u64 kFormulaArenaBytes = u64{24} << 10U;
constexpr u64 kFormulaStrip = SampleStep::kLevelsRepeated;

// Calls `visit(from, to, count)` for each stretch of the innermost axis, with its places in the input and in the strip.
template <class Visit>
void for_each_run(const SampleLayout& layout, u64 first, u64 count, const Visit& visit) {
  std::array<u64, SampleLayout::kMostAxes> places{};
  u64 offset = 0;
  for (u32 axis = 0; axis < layout.rank; ++axis) {
    places[axis] = layout.axes[axis].length.remainder(first);
    first = layout.axes[axis].length.quotient(first);
    offset += places[axis] * layout.axes[axis].stride;
  }
  for (u64 done = 0;;) {
    const u64 run = std::min(layout.axes[0].length.value() - places[0], count - done);
    visit(offset, done, run);
    done += run;
    if (done == count) return;
    u32 axis = 0;
    do {
      offset -= std::exchange(places[axis], 0) * layout.axes[axis].stride;
      ++axis;
    } while (places[axis] + 1 == layout.axes[axis].length.value());
    ++places[axis];
    offset += layout.axes[axis].stride;
  }
}

// Copies samples as they are stored.
void gather_samples(const FormulaInput& input, u64 first, u64 count, std::byte* to) {
  visit_sample_type(input.from.stored(), [&]<class T>(T) {
    const auto* from = reinterpret_cast<const T*>(input.from.data);
    const u64 stride = input.layout.axes[0].stride;
    const bool has_long_runs = input.layout.has_long_runs();
    for_each_run(input.layout, first, count, [=](u64 offset, u64 done, u64 run) {
      T* own = reinterpret_cast<T*>(to) + done;
      if (has_long_runs) {
        std::memcpy(own, from + offset, run * sizeof(T));
      } else if (stride == 0) {
        std::fill_n(own, run, from[offset]);
      } else {
        for (u64 index = 0; index < run; ++index) own[index] = from[offset + (index * stride)];
      }
    });
  });
}

// Returns the input's values for a strip: where they lie, or in `spare`.
template <class Value>
const Value* strip_of(const FormulaInput& input, u64 first, u64 count, Value* spare) {
  if (!input.layout.has_long_runs()) {
    alignas(64) std::array<std::byte, kFormulaStrip * sizeof(u64)> stored;
    gather_samples(input, first, count, stored.data());
    SampleReader(input.from.stored(), stored.data()).read(0, count, spare);
    return spare;
  }
  const Value* values = spare;
  for_each_run(input.layout, first, count, [&](u64 offset, u64 done, u64 run) {
    if (run == count) {
      values = input.from.view(offset, run, spare);
    } else {
      input.from.read(offset, run, spare + done);
    }
  });
  return values;
}

template <class Value>
void apply_to_strip(expressions::Op op, const Value* left, const Value* right, u64 count, Value* to) {
  const auto loop = [=] {
    expressions::visit_operation<Value>(op, [=](const auto& compute) {
      SLUICE_INDEPENDENT_LANES
      for (u64 index = 0; index < count; ++index) to[index] = compute(left[index], right[index]);
    });
  };
  if constexpr (sizeof(Value) > sizeof(u64)) {
    loop();
  } else {
    with_widest_simd(loop);
  }
}

template <class Value>
void write_strip(const SampleWriter& to, u64 first, u64 count, const Value* values) {
  if (is_float(to.type) == std::is_floating_point_v<Value>) return to.write(first, count, values);
  alignas(64) std::array<OtherKind<Value>, kFormulaStrip> others;
  with_widest_simd([values, count, converted = others.data()] {
    SLUICE_INDEPENDENT_LANES
    for (u64 index = 0; index < count; ++index) converted[index] = static_cast<OtherKind<Value>>(values[index]);
  });
  to.write(first, count, others.data());
}

template <class Value>
void run_formula_strips(const FormulaPass& pass, u64 begin, u64 end) {
  alignas(64) std::array<Value, kFormulaArenaBytes / sizeof(Value)> arena;
  const u64 strip = std::min(arena.size() / (pass.slots + 1) / 64 * 64, kFormulaStrip);
  const bool in_place = pass.to.holds<Value>();
  std::array<const Value*, FormulaPass::kMostSlots> slots{};
  for (u64 first = begin; first < end; first += strip) {
    const u64 count = std::min(end - first, strip);
    Value* output = in_place ? reinterpret_cast<Value*>(pass.to.data) + first : nullptr;
    const Value* previous = nullptr;
    const auto values_of = [&](const FormulaOperand& operand) {
      if (operand.kind == FormulaOperand::Kind::previous) return previous;
      if (operand.kind == FormulaOperand::Kind::slot) return slots[operand.index];
      return reinterpret_cast<const Value*>(pass.tables) + operand.start +
             pass.periods[operand.index].cells.remainder(first);
    };
    for (u32 input = 0; input < pass.input_count; ++input)
      slots[input] = strip_of(pass.inputs[input], first, count, arena.data() + (input * strip));
    for (u32 number = 0; number < pass.instruction_count; ++number) {
      const FormulaInstruction& instruction = pass.instructions[number];
      Value* to = arena.data() + (std::min<u32>(instruction.slot, pass.slots) * strip);
      if (in_place && number + 1 == pass.instruction_count) to = output;
      apply_to_strip(instruction.op, values_of(instruction.left), values_of(instruction.right), count, to);
      previous = to;
      if (instruction.slot != FormulaInstruction::kNoSlot) slots[instruction.slot] = to;
    }
    if (const Value* result = values_of(pass.result); result != output) write_strip(pass.to, first, count, result);
  }
}

}  // namespace

void SampleLayout::add_axis(u64 length, u64 stride) {
  if (length == 1) return;
  if (rank != 0 && stride == axes[rank - 1].stride * axes[rank - 1].length.value()) {
    axes[rank - 1].length = WideDivisor(saturating_mul(axes[rank - 1].length.value(), length));
  } else {
    axes[rank++] = {WideDivisor(length), stride};
  }
}

void run_formula(const Queue& queue, const FormulaPass& pass) {
  if (pass.count == 0) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_formula_on_gpu(queue, pass);
  }
  const FormulaInput& input = pass.inputs[pass.result.index];
  const bool only_copies = pass.result.kind == FormulaOperand::Kind::slot && input.from.steps.count == 0 &&
                           input.from.stored() == pass.to.type;
  queue.crew().share_out(ceil_div(pass.count, kTaskSamples), [&](u64 task, u64 /*worker*/) {
    const u64 begin = task * kTaskSamples;
    const u64 end = std::min(begin + kTaskSamples, pass.count);
    if (only_copies) return gather_samples(input, begin, end - begin, pass.to.data + (begin * pass.to.bytes));
    visit_value_type(pass.type, [&]<class Value>(Value) { run_formula_strips<Value>(pass, begin, end); });
  });
}

}  // namespace sluice
