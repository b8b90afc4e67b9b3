#pragma once

#include "sluice/kernels/fused/frame_window.hpp"

namespace sluice {

u64 frame_sums_scratch_bytes(const FrameWindow& window);

// Sums one frame and returns its greatest sum, so that most frames need no second look.
// It prefetches the frame that follows.
std::int32_t sum_frame_on_cpu(const FrameWindow& window, const std::byte* frame, std::int32_t* sums,
                              std::byte* scratch);

}  // namespace sluice
