// The CPU's window sums within one frame, for the detectors that fuse with them.
#pragma once

#include "sluice/kernels/base/level.hpp"
#include "sluice/kernels/device/frame_parts.hpp"
#include "sluice/kernels/fused/frame_window.hpp"

namespace sluice {

u64 may_reach_scratch_bytes(const FrameWindow& window);
// Enough for both functions below, which work on a slice of the rows of sums.
u64 frame_sums_scratch_bytes(const FrameWindow& window);

// A quick look, in sums that saturate at 16 bits: twice the lanes, and exact for a level that fits them.
// False only if no sum passes. It says true where it does not apply. It prefetches the frame that follows.
bool may_reach_on_cpu(const FrameWindow& window, const std::byte* frame, Slice rows, Level level, std::byte* scratch);

// Writes those rows of the frame's sums and returns the greatest, so that most frames need no second look.
// It prefetches the frame that follows.
std::int32_t sum_frame_on_cpu(const FrameWindow& window, const std::byte* frame, Slice rows, std::int32_t* sums,
                              std::byte* scratch);

}  // namespace sluice
