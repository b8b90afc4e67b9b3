// The tuning constants of the FIR kernels. No result depends on them.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A GPU's shared memory has samples as `Held`.
template <class Value, class Held = Value>
struct FirTuning {
  // The consecutive outputs of a GPU thread. An odd number keeps neighbouring threads in different banks.
  static constexpr u32 kThreadOutputs = sizeof(Value) == 4 ? 15 : sizeof(Value) == 8 ? 11 : 3;
  static constexpr u32 kThreads = 128;
  // While one block waits for its samples, the others on its multiprocessor must keep that busy.
  static constexpr u32 kLeastBlocks = sizeof(Held) == 4 ? 8 : 5;
  static constexpr u32 kSharedBytes = 48U << 10U;
  // Up to so many series, a tile holds them all. Of more it takes at least `kLeastWidth`.
  static constexpr u32 kNarrow = 48;
  static constexpr u32 kLeastWidth = 32;
  // Rows of fewer series pass through shared memory again, so that a warp stores neighbours.
  static constexpr u32 kLeastStoredWidth = 16;

  // The sums that a CPU keeps in registers: 12 of AVX2's 16.
  static constexpr u32 kCpuLanes = 384 / sizeof(Value);
  // A CPU's tile of many series, and the taps that it takes at once.
  static constexpr u32 kCpuColumns = 2 * kCpuLanes;
  static constexpr u32 kCpuRows = 64;
  static constexpr u32 kCpuTaps = 64;
  // Its strip of a few series, and the most halo for the taps that it takes at once.
  static constexpr u32 kCpuStrip = 32 * kCpuLanes;
  static constexpr u32 kCpuHalo = 128 * kCpuLanes;
};

}  // namespace sluice
