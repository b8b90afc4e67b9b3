// The tuning constants of the tile skeleton. No result depends on them.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The samples that a GPU thread loads at once: 16 bytes of 16-bit samples, and few enough registers.
template <class Value>
inline constexpr u32 kVectorLanes = sizeof(Value) <= 4 ? 8 : 4;

// The samples that a CPU takes through all its steps at once, in its first-level cache.
inline constexpr u64 kStripSamples = 2048;
// The samples that are worth handing to another CPU thread.
inline constexpr u64 kTaskSamples = 32 * kStripSamples;

}  // namespace sluice
