// The GPU's boxcars where a tile's whole ladder fits in shared memory: one launch, and one pass through memory.
#pragma once

#include "sluice/kernels/boxcar/boxcar.hpp"
#include "sluice/kernels/boxcar/ladder.hpp"

namespace sluice {

struct BoxcarLadder {
  const BoxcarStep* steps;  // on the device
  u32 step_count;
  u32 rungs;
  u64 widest;
  u64 groups;
  u64 cells;
};

// Returns false, having done nothing, if no tile of this GPU can hold the ladder.
bool run_boxcars_on_chip(const Queue& queue, const BoxcarLadder& ladder, const BoxcarWork& work);

}  // namespace sluice
