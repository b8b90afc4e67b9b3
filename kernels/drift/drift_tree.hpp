// Plans the tree of sums by which the drift search follows straight paths.
#pragma once

#include "sluice/kernels/shift_sum/shift_sum.hpp"

namespace sluice {

// Sums over `frames` spectra along the straight paths that move -most ... most channels from the first to the last.
// Column 0 of the sums starts at column `most` of the input. Paths share their common parts, as in a Taylor tree.
// Up to 16 frames each sample is the nearest to its line; longer paths are joined from straight quarters.
std::vector<SumLevel> plan_drift_tree(u64 frames, u64 most);
// The same for any drifts, from column `margin` of the input. The lowest level adds up to `leaf_frames` frames at once.
std::vector<SumLevel> plan_drift_tree(u64 frames, std::span<const i64> drifts, i64 margin, u64 leaf_frames);

}  // namespace sluice
