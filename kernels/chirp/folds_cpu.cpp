#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/chirp/folds.hpp"

namespace sluice {
namespace {

// Puts segments side by side, so that one vector holds a spectrum of each.
FoldJob::Group<kFoldLanes> gather_segments(const FoldJob& job, u32 first, float* tile) {
  FoldJob::Group<kFoldLanes> group{tile, kFoldLanes, {}, {}, job.least_score()};
  PerLane<const float*, kFoldLanes> sources;
  for (u32 lane = 0; lane < kFoldLanes; ++lane) {
    const BinSegment segment = job.segments.searched(std::min(first + lane, job.count - 1));
    sources[lane] = segment.powers;
    group.summaries[lane] = segment.summary;
    group.scales[lane] = first + lane < job.count ? 1 / segment.summary->mean : 0;
  }
  const bool are_neighbours = first + kFoldLanes <= job.count && sources.back() == sources[0] + kFoldLanes - 1;
  for (u64 index = 0; index < job.segments.shape.width; ++index, tile += kFoldLanes) {
    const u64 offset = index * job.segments.powers.pitch;
    if (are_neighbours) {
      for (u32 lane = 0; lane < kFoldLanes; ++lane) tile[lane] = sources[0][offset + lane];
    } else {
      for (u32 lane = 0; lane < kFoldLanes; ++lane) tile[lane] = sources[lane][offset];
    }
  }
  return group;
}

}  // namespace

void fold_on_cpu(const FoldJob& job, std::byte* scratch) {
  with_widest_simd([=] {
    for (u32 first = 0; first < job.count; first += kFoldLanes) {
      const FoldJob::Group<kFoldLanes> group = gather_segments(job, first, reinterpret_cast<float*>(scratch));
      for (u32 number = 0; number < job.plan.base_folds(); ++number) job.fold(group, number);
    }
  });
}

}  // namespace sluice
