#include "sluice/kernels/chirp/folds.hpp"
#include "sluice/kernels/device/grid_gpu.cuh"

namespace sluice {
namespace {

constexpr u64 kTileBytes = u64{32} << 10U;  // leaves room for several blocks on one multiprocessor
constexpr u32 kLeastFoldsPerBlock = 64;     // to be worth loading a tile for

// A block takes some of the base folds of a tile of segments. Short segments go side by side, a lane for each;
// a long one gets its lanes from neighbouring periods.
struct FoldTiling {
  u32 across;
  u32 folds_per_block;
  u32 blocks_per_tile;
};

template <bool kInSharedMemory>
__global__ void __launch_bounds__(kThreadsPerBlock) fold_tiles(FoldJob job, FoldTiling tiling) {
  extern __shared__ float tile[];
  const u32 lane = threadIdx.x % tiling.across;
  const u32 team = threadIdx.x / tiling.across;
  const u32 teams = kThreadsPerBlock / tiling.across;
  const u32 index = (blockIdx.x / tiling.blocks_per_tile * tiling.across) + lane;
  const BinSegment segment = job.segments.searched(min(index, job.count - 1));
  const u32 pitch = job.segments.powers.pitch;
  if constexpr (kInSharedMemory) {
    for (u32 spectrum = team; spectrum < job.segments.shape.width; spectrum += teams)
      tile[(spectrum * tiling.across) + lane] = segment.powers[spectrum * pitch];
    __syncthreads();
  }
  if (index >= job.count) return;
  const FoldJob::Group<1> group{kInSharedMemory ? tile + lane : segment.powers,
                                kInSharedMemory ? tiling.across : pitch,
                                {1 / segment.summary->mean},
                                {segment.summary},
                                job.least_score()};
  const u32 first = blockIdx.x % tiling.blocks_per_tile * tiling.folds_per_block;
  const u32 end = min(first + tiling.folds_per_block, job.plan.base_folds());
  for (u32 number = first + team; number < end; number += teams) job.fold(group, number);
}

// Returns how much a block may have.
u64 allow_all_shared_memory() {
  int device = 0;
  int bytes = 0;
  check_cuda(cudaGetDevice(&device), "describing itself");
  check_cuda(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), "describing itself");
  check_cuda(cudaFuncSetAttribute(fold_tiles<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
             "reserving shared memory");
  return bytes;
}

}  // namespace

void fold_on_gpu(const Queue& queue, const FoldJob& job) {
  const u64 segment_bytes = u64{job.segments.shape.width} * sizeof(float);
  const auto across = static_cast<u32>(std::clamp<u64>(std::bit_floor(kTileBytes / segment_bytes), 1, kWarpSize));
  const u32 folds = std::max(kThreadsPerBlock / across, kLeastFoldsPerBlock);
  const FoldTiling tiling{across, folds, static_cast<u32>(ceil_div(job.plan.base_folds(), folds))};
  const bool fits = segment_bytes <= kTileBytes || segment_bytes <= allow_all_shared_memory();
  launch_shaped(
      queue,
      {ceil_div(job.count, across) * tiling.blocks_per_tile, kThreadsPerBlock, fits ? across * segment_bytes : 0},
      fits ? fold_tiles<true> : fold_tiles<false>, job, tiling);
}

template void run_grid_on_gpu(const Queue&, const Grid&, const JudgePulses&);

}  // namespace sluice
