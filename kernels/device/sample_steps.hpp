// What element-wise stages do to a sample, in a form that any other kernel can do for them as it reads.
#pragma once

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/base/value_type.hpp"
#include "sluice/kernels/device/vectors.hpp"

namespace sluice {

// Sample i meets level i mod `period`. No step removes a NaN, and only an infinity times 0 makes one.
struct SampleStep {
  enum class Kind : std::uint8_t { none, subtract, cut, multiply };
  // The levels go on with this many more, from their start again, so that no run of samples passes their end.
  static constexpr u32 kLevelsRepeated = 1024;

  Kind kind = Kind::none;
  ValueType type = ValueType::int32;  // of the values and of the levels
  bool has_double_levels = false;     // since int32 or float32 cannot hold them; the step then computes in double
  const std::byte* levels = nullptr;
  Divisor period{};

  // Calls `visit(levels, compute)`, with the levels from this sample's on. `compute(value, level)` is the new value.
  template <class Value, class Visit>
  SLUICE_HOST_DEVICE void visit_from(u64 first, const Visit& visit) const {
    const u32 phase = period.remainder(first);
    const auto subtract = [](Value value, auto level) { return static_cast<Value>(value - level); };
    const auto cut = [](Value value, auto level) { return value <= level ? Value{} : value; };
    const auto multiply = [](Value value, Value level) { return value * level; };
    if constexpr (sizeof(Value) == 4) {
      // Only these two cases need doubles: floats can be cut at a level rounded down, and int32 holds any pedestal.
      const double* doubles = reinterpret_cast<const double*>(levels) + phase;
      if constexpr (std::is_floating_point_v<Value>) {
        if (has_double_levels) return visit(doubles, subtract);
      } else {
        if (has_double_levels) return visit(doubles, cut);
      }
    }
    if (kind == Kind::subtract) visit(reinterpret_cast<const Value*>(levels) + phase, subtract);
    if (kind == Kind::cut) visit(reinterpret_cast<const Value*>(levels) + phase, cut);
    if (kind == Kind::multiply) visit(reinterpret_cast<const Value*>(levels) + phase, multiply);
  }

  template <class Value, size_t Lanes>
  SLUICE_HOST_DEVICE void apply(std::array<Value, Lanes>& values, u64 first) const {
    visit_from<Value>(first, [&](const auto* from, const auto& compute) {
      const auto met = load_vector<Lanes>(from);
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = compute(values[lane], met[lane]);
    });
  }

  // The same for a strip, on the CPU.
  template <class Value>
  void apply(Value* values, u64 first, u64 count) const;
};

// The steps between the samples in memory and those that a stage is to see. Those on int32 come first, then those on
// float32, then those on float64. Wherever the type changes, the new one holds the value exactly.
struct SampleSteps {
  static constexpr u32 kMost = 4;

  SampleType stored{};
  u32 count = 0;
  SampleStep list[kMost]{};  // NOLINT(*-avoid-c-arrays): a kernel indexes it where it lies among its parameters

  void add(const SampleStep& step) { list[count++] = step; }

  [[nodiscard]] SLUICE_HOST_DEVICE bool any_on(ValueType type) const {
    bool found = false;
    for (u32 index = 0; index < count; ++index) found = found || list[index].type == type;
    return found;
  }

  // Applies those that are on this type.
  template <class Value, size_t Lanes>
  SLUICE_HOST_DEVICE void apply(std::array<Value, Lanes>& values, u64 first) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (u32 index = 0; index < count; ++index) {
      if (list[index].type == kValueTypeOf<Value>) list[index].apply(values, first);
    }
  }
};

}  // namespace sluice
