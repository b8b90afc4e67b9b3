// Kernels that apply a table of levels, such as pedestals, to each frame.
#pragma once

#include "sluice/kernels/filter/arithmetic.hpp"

namespace sluice {

enum class LevelUse : std::uint8_t { subtract, cut };

// A table of levels goes on with this many more, from its start again, so that no run of lanes passes its end.
inline constexpr u64 kLevelsRepeated = 32;

// Sample i meets level i mod `period`. There is one row.
template <class Value>
struct ApplyLevels {
  AnySamples from;
  const Value* levels;
  u64 period;
  LevelUse use;
  Results<Value> to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    static_assert(Lanes <= kLevelsRepeated);
    PerLane<Value, Lanes> values = load_values<Value, Lanes>(from, first);
    const Value* level = levels + (period == 1 ? 0 : first % period);
    if (use == LevelUse::subtract) {
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] -= level[lane];
    } else {
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = values[lane] <= level[lane] ? 0 : values[lane];
    }
    to.store(values, first);
  }
};

}  // namespace sluice
