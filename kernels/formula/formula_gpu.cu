#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/formula/formula.hpp"

namespace sluice {
namespace {

constexpr u64 kFormulaSharedBytes = u64{48} << 10U;

// One thread's vector on its way through the program. Its slots are columns of shared memory that no other thread
// touches, since registers cannot be indexed at run time.
template <class Value>
struct FormulaVector {
  static constexpr u32 kLanes = kVectorLanes<Value>;
  using Values = PerLane<Value, kLanes>;

  const FormulaPass& pass;
  Value* column;
  u64 first;
  u32 count;

  __device__ Value& in_slot(u32 slot, u32 lane) const { return column[((slot * kLanes) + lane) * blockDim.x]; }

  // It takes one load, unless the vector crosses the end of one of the input's rows.
  __device__ void load_input(u32 number) const {
    const FormulaInput& input = pass.inputs[number];
    const SampleLayout& layout = input.layout;
    const u64 stride = layout.axes[0].stride;
#pragma unroll 1
    for (u32 done = 0; done < count;) {
      u64 outer = first + done;
      u64 offset = 0;
      u32 run = stride > 1 ? 1 : count - done;
#pragma unroll 1
      for (u32 axis = 0; axis + 1 < layout.rank; ++axis) {
        const WideDivisor& length = layout.axes[axis].length;
        const u64 quotient = length.quotient(outer);
        const u64 place = outer - (quotient * length.value());
        if (axis == 0) run = static_cast<u32>(min(length.value() - place, u64{run}));
        offset += place * layout.axes[axis].stride;
        outer = quotient;
      }
      offset += outer * layout.axes[layout.rank - 1].stride;
      const Values values = input.from.load<Value, kLanes>(offset, stride == 0 ? 1 : run);
#pragma unroll
      for (u32 lane = 0; lane < kLanes; ++lane) {
        if (lane < run) in_slot(number, done + lane) = stride == 0 ? values[0] : values[lane];
      }
      done += run;
    }
  }

  __device__ Values fetch(const FormulaOperand& operand, const Values& previous) const {
    Values values = previous;
    if (operand.kind == FormulaOperand::Kind::slot) {
#pragma unroll
      for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = in_slot(operand.index, lane);
    } else if (operand.kind == FormulaOperand::Kind::table) {
      const Value* table = reinterpret_cast<const Value*>(pass.tables) + operand.start;
      const Divisor& period = pass.periods[operand.index].cells;
      if (period.value() != 1) return load_vector<kLanes>(table + period.remainder(first));
      const Value constant = *table;
#pragma unroll
      for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = constant;
    }
    return values;
  }

  // Returns how many samples it clamped.
  __device__ u32 run() const {
#pragma unroll 1
    for (u32 input = 0; input < pass.input_count; ++input) load_input(input);
    Values values{};
#pragma unroll 1
    for (u32 number = 0; number < pass.instruction_count; ++number) {
      const FormulaInstruction instruction = pass.instructions[number];
      const Values right = fetch(instruction.right, values);
      values = fetch(instruction.left, values);
      expressions::visit_operation<Value>(instruction.op, [&](const auto& compute) {
#pragma unroll
        for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = compute(values[lane], right[lane]);
      });
      if (instruction.slot == FormulaInstruction::kNoSlot) continue;
#pragma unroll
      for (u32 lane = 0; lane < kLanes; ++lane) in_slot(instruction.slot, lane) = values[lane];
    }
    values = fetch(pass.result, values);
    if (is_float(pass.to.type) == std::is_floating_point_v<Value>) return pass.to.store(values, first, count);
    return pass.to.store(cast_lanes<OtherKind<Value>>(values), first, count);
  }
};

// The last thread takes the `head`: the few samples before the output's first aligned vector.
template <class Value>
__global__ void __launch_bounds__(kThreadsPerBlock) formula_kernel(const __grid_constant__ FormulaPass pass, u32 head) {
  extern __shared__ uint4 formula_slots[];
  constexpr u32 kLanes = kVectorLanes<Value>;
  const bool takes_head = blockIdx.x + 1 == gridDim.x && threadIdx.x + 1 == blockDim.x;
  const u64 first = takes_head ? 0 : head + (((u64{blockIdx.x} * blockDim.x) + threadIdx.x) * kLanes);
  const u32 count = takes_head ? head : static_cast<u32>(min(saturating_sub(pass.count, first), u64{kLanes}));
  const FormulaVector<Value> vector{pass, reinterpret_cast<Value*>(formula_slots) + threadIdx.x, first, count};
  tally_warp(pass.to.clamped, count != 0 ? vector.run() : 0);
}

}  // namespace

void run_formula_on_gpu(const Queue& queue, const FormulaPass& pass) {
  visit_value_type(pass.type, [&]<class Value>(Value) {
    constexpr u64 kLanes = kVectorLanes<Value>;
    const u64 thread_bytes = pass.slots * kLanes * sizeof(Value);
    const u64 threads = std::min<u64>(std::bit_floor(kFormulaSharedBytes / thread_bytes), kThreadsPerBlock);
    const u64 head = std::min(-reinterpret_cast<std::uintptr_t>(pass.to.data) / pass.to.bytes % kLanes, pass.count);
    const u64 blocks = ceil_div(ceil_div(pass.count - head, kLanes) + 1, threads);
    launch_shaped(queue, {blocks, static_cast<u32>(threads), threads * thread_bytes}, formula_kernel<Value>, pass,
                  static_cast<u32>(head));
  });
}

}  // namespace sluice
