// The fused GPU kernel for any type of sample, and for fused steps: the tiles of a window sum, searched where they lie.
#pragma once

#include "sluice/kernels/fused/tile_search.hpp"
#include "sluice/kernels/window_sum/sum_tiling.hpp"

namespace sluice {

// One axis of the sums, as local_max sees it.
struct NeighbourAxis {
  u32 margin;  // 1 if a tile has a sum more at each end, for the neighbours of those that it searches
  bool wraps;
};

struct PlaneSearchJob {
  SumJob sums;
  bool finds_local_maxima;
  NeighbourAxis down;
  NeighbourAxis across;
  Level level;
  bool has_sign;  // whether the sums' type has
  u64* nans;      // among the samples
};

class PlaneSearch {
 public:
  // For short windows on frames of one or two axes. `stored` is the samples' type before any fused steps.
  static std::optional<PlaneSearch> of(const WindowSum& sum, SampleType stored, Epilogue epilogue, u64 most_frames);

  // The most pieces that max_find can get: one for each part of a frame that lies in one tile.
  [[nodiscard]] u64 most_maxima(u64 frames) const;
  [[nodiscard]] PlaneSearchJob job(const SampleReader& from, u64 frames, Level level, u64* nans) const;

 private:
  SumTiling tiling_;
  PlaneSearchJob job_{};
};

// It must start zeroed, and the kernel leaves it so.
inline constexpr u64 kPlaneSearchScratchBytes = 256;

// Pieces are LocatedSamples in the sums' numbering. The kernel signs the page's receipt.
void search_planes(const Queue& queue, const PlaneSearchJob& job, std::byte* scratch, const Page& page);

}  // namespace sluice
