#include <optional>

#include "sluice/kernels/base/small_divisor.hpp"
#include "sluice/kernels/boxcar/on_chip.hpp"
#include "sluice/kernels/device/cuda.cuh"

namespace sluice {
namespace {

constexpr u32 kMostBoxcarThreads = 1024;
constexpr u32 kBoxcarsOfThread = 8;  // a warp apart
constexpr u32 kBoxcarsOfWarp = kBoxcarsOfThread * kWarpSize;

// A rung is a flat array [frame][cell of the tile]. A tile has whole frames, or a number of cells that divides a warp.
// Either way, items that are a warp apart in it are evenly spaced in memory.
struct BoxcarTile {
  u32 frames;  // that it puts out
  u32 cells;
  SmallDivisor by_cells;
  u32 across;  // tiles
  u32 threads;

  // The last warp goes on past the end.
  [[nodiscard]] __host__ __device__ u32 rung_size(const BoxcarLadder& ladder) const {
    return (static_cast<u32>(frames + ladder.widest - 1) * cells) + kBoxcarsOfWarp;
  }
  [[nodiscard]] u64 bytes(const BoxcarLadder& ladder) const { return ladder.rungs * rung_size(ladder) * sizeof(float); }
};

struct BoxcarBlock {
  const BoxcarLadder& ladder;
  const BoxcarWork& work;
  const BoxcarTile& tile;
  u64 top;  // counted from the work's `begin`
  u64 left;
  u32 frames;
  float* rungs;

  // A thread's items, in an array whose frames are `pitch` apart.
  struct Places {
    u64 first;
    u64 step;
    bool exist;
  };

  [[nodiscard]] __device__ Places places_of(u32 item, u64 origin, u64 pitch) const {
    if (tile.cells == ladder.cells && tile.cells == pitch) return {origin + item, kWarpSize, true};
    const u32 frame = tile.by_cells.quotient(item);
    const u32 cell = item - (frame * tile.cells);
    return {origin + (frame * pitch) + cell, tile.by_cells.quotient(kWarpSize) * pitch, left + cell < ladder.cells};
  }

  template <class Visit>
  __device__ static void share_out(u32 items, const Visit& visit) {
#pragma unroll 1
    for (u32 first = threadIdx.x / kWarpSize * kBoxcarsOfWarp; first < items; first += blockDim.x * kBoxcarsOfThread)
      visit(first + (threadIdx.x % kWarpSize));
  }

  // NaNs stand where the input has no frames.
  template <class T>
  __device__ void fill_lowest_rung() const {
    const auto staged = static_cast<u32>(frames + ladder.widest - 1);
    const auto first_frame = static_cast<i64>(work.begin + top - (ladder.widest / 2));
    const u32 begin = static_cast<u32>(max(-first_frame, i64{0})) * tile.cells;
    const u32 end = static_cast<u32>(min(static_cast<i64>(work.frames) - first_frame, i64{staged})) * tile.cells;
    share_out(staged * tile.cells, [&](u32 first) {
      const Places places = places_of(first, (first_frame * ladder.cells) + left, ladder.cells);
      const T* from = reinterpret_cast<const T*>(work.input.data) + places.first;
      const u32 count = places.exist ? end - begin : 0;
      PerLane<T, kBoxcarsOfThread> samples;
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane, from += places.step)
        samples[lane] = first + (lane * kWarpSize) - begin < count ? *from : T{};
      PerLane<float, kBoxcarsOfThread> values = cast_lanes<float>(samples);
      if constexpr (sizeof(T) <= 2 || std::is_same_v<T, float>)
        work.input.take_steps(values, places.first, [&](u32 lane) { return lane * places.step; });
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
        const u32 item = first + (lane * kWarpSize);
        rungs[item] = item - begin < count ? values[lane] : kNoBoxcar;
      }
    });
  }

  __device__ void fill_lowest_rung() const {
    switch (work.input.stored()) {
      case SampleType::int8: return fill_lowest_rung<std::int8_t>();
      case SampleType::uint8: return fill_lowest_rung<std::uint8_t>();
      case SampleType::int16: return fill_lowest_rung<std::int16_t>();
      case SampleType::uint16: return fill_lowest_rung<std::uint16_t>();
      case SampleType::int32: return fill_lowest_rung<std::int32_t>();
      case SampleType::uint32: return fill_lowest_rung<u32>();
      case SampleType::int64: return fill_lowest_rung<i64>();
      case SampleType::uint64: return fill_lowest_rung<u64>();
      case SampleType::float32: return fill_lowest_rung<float>();
      case SampleType::float64: return fill_lowest_rung<double>();
    }
  }

  __device__ void climb_to(u32 rung) const {
    const auto span = static_cast<u32>(frames_of_rung(rung));
    float* upper = rungs + (rung * tile.rung_size(ladder));
    const ClimbRung climb{upper - tile.rung_size(ladder), span / 4 * tile.cells, upper};
    const u32 count = (static_cast<u32>(frames + ladder.widest) - span) * tile.cells;
    share_out(count, [&](u32 first) {
      float sums[kBoxcarsOfThread];
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) sums[lane] = climb.sum_at(u64{first} + (lane * kWarpSize));
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) upper[first + (lane * kWarpSize)] = sums[lane];
    });
  }

  __device__ void pick_best(u32 first) const {
    const u32 rung_size = tile.rung_size(ladder);
    float best[kBoxcarsOfThread];
    u32 winners[kBoxcarsOfThread];
    u32 group = 0;
#pragma unroll 1
    for (const BoxcarStep* next = ladder.steps; group < ladder.groups; ++group) {
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
        best[lane] = kLowestBoxcar;
        winners[lane] = 0;
      }
      BoxcarStep step;
      const auto next_terms = [&] {
        step = std::bit_cast<BoxcarStep>(__ldg(reinterpret_cast<const uint4*>(next++)));
        return rungs + (step.rung * rung_size) + (static_cast<u32>(step.frame) * tile.cells) + first;
      };
#pragma unroll 1
      do {
        float sums[kBoxcarsOfThread];
        const float* terms = next_terms();
#pragma unroll
        for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) sums[lane] = terms[lane * kWarpSize];
#pragma unroll 1
        while (step.scale == 0) {
          terms = next_terms();
#pragma unroll
          for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) sums[lane] += terms[lane * kWarpSize];
        }
#pragma unroll
        for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
          const float ratio = __fmaf_rn(sums[lane], step.scale, 0);  // the CPU starts from 0, so it has no sum of -0
          winners[lane] = ratio > best[lane] ? step.tag : winners[lane];
          best[lane] = ratio > best[lane] ? ratio : best[lane];
        }
      } while (step.ends_group == 0);
      store_best(first, group, best, winners);
    }
  }

  __device__ void store_best(u32 first, u32 group, const float* best, const u32* winners) const {
    const Places places =
        places_of(first, (((top * ladder.groups) + group) * ladder.cells) + left, ladder.groups * ladder.cells);
    if (!places.exist) return;
    float* output = work.output + places.first;
    std::uint8_t* winner = work.winners + places.first;
#pragma unroll
    for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane, output += places.step, winner += places.step) {
      if (first + (lane * kWarpSize) >= frames * tile.cells) return;
      *output = best[lane] == kLowestBoxcar ? kNoBoxcar : best[lane];
      *winner = static_cast<std::uint8_t>(winners[lane]);
    }
  }
};

__global__ __launch_bounds__(kMostBoxcarThreads) void boxcar_kernel(const __grid_constant__ BoxcarLadder ladder,
                                                                    const __grid_constant__ BoxcarWork work,
                                                                    const __grid_constant__ BoxcarTile tile) {
  extern __shared__ float boxcar_rungs[];
  const u64 top = u64{blockIdx.x / tile.across} * tile.frames;
  const BoxcarBlock block{ladder,
                          work,
                          tile,
                          top,
                          u64{blockIdx.x % tile.across} * tile.cells,
                          static_cast<u32>(min(u64{tile.frames}, work.end - work.begin - top)),
                          boxcar_rungs};
  block.fill_lowest_rung();
  __syncthreads();
  for (u32 rung = 1; rung < ladder.rungs; ++rung) {
    block.climb_to(rung);
    __syncthreads();
  }
  block.share_out(block.frames * tile.cells, [&](u32 first) { block.pick_best(first); });
}

u64 most_boxcar_bytes() {
  static const int most = [] {
    int bytes = 0;
    check_cuda(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0), "describing itself");
    check_cuda(cudaFuncSetAttribute(boxcar_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
               "describing itself");
    return bytes;
  }();
  return static_cast<u64>(most);
}

// Of each output, counted in accesses to shared memory. A row of few cells wastes part of each sector of memory.
double cost_of(const BoxcarTile& tile, const BoxcarLadder& ladder) {
  constexpr double kSectorCost = 40;
  const double access = 4 + (tile.across == 1 ? 0 : kSectorCost / tile.cells);
  const double staged = static_cast<double>(tile.rung_size(ladder)) / (tile.frames * tile.cells);
  const double unused = static_cast<double>(tile.across) * tile.cells / static_cast<double>(ladder.cells);
  const double idle = 1 + (0.3 * tile.threads / kMostBoxcarThreads);  // a lone block has no other to hide its waits
  return (ladder.step_count + (staged * ((5 * ladder.rungs) + access)) + (2 * access)) * unused * idle;
}

// Larger tiles have less halo for each output, and fewer of them share a multiprocessor.
std::optional<BoxcarTile> best_boxcar_tile(const BoxcarLadder& ladder, u64 frames) {
  constexpr u64 kMostCells = 256;
  constexpr u64 kReserved = 1024;  // for each block, by the GPU
  std::optional<BoxcarTile> best;
  for (const u32 sharing : {4, 2, 1}) {
    const u64 room = (((most_boxcar_bytes() + kReserved) / sharing) - kReserved) / sizeof(float);
    const bool may_be_whole = ladder.groups == 1 && ladder.cells <= kMostCells;
    for (const u64 cells : std::array<u64, 7>{1, 2, 4, 8, 16, kWarpSize, may_be_whole ? ladder.cells : 1}) {
      const u64 most_frames =
          saturating_sub(saturating_sub(room / ladder.rungs, kBoxcarsOfWarp) / cells, ladder.widest - 1);
      if (most_frames < std::min(frames, ceil_div(ladder.widest, 4))) continue;
      const BoxcarTile tile{static_cast<u32>(ceil_div(frames, ceil_div(frames, most_frames))), static_cast<u32>(cells),
                            SmallDivisor(cells), static_cast<u32>(ceil_div(ladder.cells, cells)),
                            kMostBoxcarThreads / sharing};
      if (!best || cost_of(tile, ladder) < cost_of(*best, ladder)) best = tile;
    }
  }
  return best;
}

}  // namespace

bool run_boxcars_on_chip(const Queue& queue, const BoxcarLadder& ladder, const BoxcarWork& work) {
  const std::optional<BoxcarTile> tile = best_boxcar_tile(ladder, work.end - work.begin);
  if (!tile) return false;
  launch_shaped(queue,
                {ceil_div(work.end - work.begin, tile->frames) * tile->across, tile->threads, tile->bytes(ladder)},
                boxcar_kernel, ladder, work, *tile);
  return true;
}

}  // namespace sluice
