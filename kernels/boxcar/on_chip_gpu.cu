#include <optional>

#include "sluice/kernels/boxcar/on_chip.hpp"
#include "sluice/kernels/device/cuda.cuh"

namespace sluice {
namespace {

constexpr u32 kMostBoxcarThreads = 1024;
constexpr u32 kBoxcarsOfThread = 8;  // a warp apart
constexpr u32 kBoxcarsOfWarp = kBoxcarsOfThread * kWarpSize;

// A rung is a flat array [frame][cell of the tile].
struct BoxcarTile {
  u32 frames;  // that it puts out
  u32 cells;
  u32 inverse_cells;  // 2^31 / cells, rounded up
  u32 across;         // tiles
  u32 threads;

  [[nodiscard]] __device__ u32 frame_of(u32 item) const { return __umulhi(2 * item, inverse_cells); }
  [[nodiscard]] __host__ __device__ u32 rung_size(const BoxcarLadder& ladder) const {
    return static_cast<u32>(frames + ladder.widest - 1) * cells;
  }
  // The last warp reads on past the top rung's end.
  [[nodiscard]] u64 bytes(const BoxcarLadder& ladder) const {
    return ((ladder.rungs * rung_size(ladder)) + kBoxcarsOfWarp) * sizeof(float);
  }
};

struct BoxcarBlock {
  const BoxcarLadder& ladder;
  const BoxcarWork& work;
  const BoxcarTile& tile;
  u64 top;  // counted from the work's `begin`
  u64 left;
  u32 frames;
  float* rungs;

  // NaNs stand where the input has no frames.
  template <class T>
  __device__ void fill_lowest_rung() const {
    const u32 count = static_cast<u32>(frames + ladder.widest - 1) * tile.cells;
    const u64 origin = ((work.begin + top - (ladder.widest / 2)) * ladder.cells) + left;  // it may wrap round
    const u64 end = work.frames * ladder.cells;
    const auto passed_over = static_cast<u32>(ladder.cells - tile.cells);
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += kBoxcarsOfThread * blockDim.x) {
      T samples[kBoxcarsOfThread];
      bool exists[kBoxcarsOfThread];
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
        const u32 item = first + (lane * blockDim.x);
        const u64 element = origin + item + (u64{tile.frame_of(item)} * passed_over);
        exists[lane] = item < count && element < end;
        samples[lane] = exists[lane] ? reinterpret_cast<const T*>(work.input.data)[element] : T{};
      }
#pragma unroll
      for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
        const u32 item = first + (lane * blockDim.x);
        if (item < count) rungs[item] = exists[lane] ? static_cast<float>(samples[lane]) : kNoBoxcar;
      }
    }
  }

  __device__ void fill_lowest_rung() const {
    switch (work.input.type) {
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
#pragma unroll 4
    for (u32 item = threadIdx.x; item < count; item += blockDim.x) upper[item] = climb.sum_at(item);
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
#pragma unroll 1
      do {
        float sums[kBoxcarsOfThread] = {};
#pragma unroll 1
        do {
          step = std::bit_cast<BoxcarStep>(__ldg(reinterpret_cast<const uint4*>(next++)));
          const float* terms = rungs + (step.rung * rung_size) + (static_cast<u32>(step.frame) * tile.cells) + first;
#pragma unroll
          for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) sums[lane] += terms[lane * kWarpSize];
        } while (step.scale == 0);
#pragma unroll
        for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
          const float ratio = sums[lane] * step.scale;
          winners[lane] = ratio > best[lane] ? step.tag : winners[lane];
          best[lane] = ratio > best[lane] ? ratio : best[lane];
        }
      } while (!step.ends_group);
      store_best(first, group, best, winners);
    }
  }

  __device__ void store_best(u32 first, u32 group, const float* best, const u32* winners) const {
    const u64 origin = (((top * ladder.groups) + group) * ladder.cells) + left;
    const auto passed_over = static_cast<u32>((ladder.groups * ladder.cells) - tile.cells);
    const auto cells = static_cast<u32>(min(u64{tile.cells}, ladder.cells - left));
#pragma unroll
    for (u32 lane = 0; lane < kBoxcarsOfThread; ++lane) {
      const u32 item = first + (lane * kWarpSize);
      const u32 frame = tile.frame_of(item);
      if (frame >= frames || item - (frame * tile.cells) >= cells) continue;
      const u64 element = origin + item + (u64{frame} * passed_over);
      work.output[element] = best[lane] == kLowestBoxcar ? kNoBoxcar : best[lane];
      work.winners[element] = static_cast<std::uint8_t>(winners[lane]);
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
  for (u32 first = threadIdx.x / kWarpSize * kBoxcarsOfWarp; first < block.frames * tile.cells;
       first += blockDim.x * kBoxcarsOfThread)
    block.pick_best(first + (threadIdx.x % kWarpSize));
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
    const u64 room = (((most_boxcar_bytes() + kReserved) / sharing) - kReserved) / sizeof(float) - kBoxcarsOfWarp;
    for (u64 most_cells = 1; most_cells <= kMostCells && most_cells < 2 * ladder.cells; most_cells *= 2) {
      const u64 cells = std::min(most_cells, ladder.cells);
      const u64 most_frames = saturating_sub(room / ladder.rungs / cells, ladder.widest - 1);
      if (most_frames < std::min(frames, ceil_div(ladder.widest, 4))) break;
      const BoxcarTile tile{static_cast<u32>(ceil_div(frames, ceil_div(frames, most_frames))), static_cast<u32>(cells),
                            static_cast<u32>(ceil_div(u64{1} << 31U, cells)),
                            static_cast<u32>(ceil_div(ladder.cells, cells)), kMostBoxcarThreads / sharing};
      if (!best || cost_of(tile, ladder) < cost_of(*best, ladder)) best = tile;
    }
  }
  return best;
}

}  // namespace

bool run_boxcars_on_chip(const Queue& queue, const BoxcarLadder& ladder, const BoxcarWork& work) {
  if (ladder.groups * ladder.cells > UINT32_MAX) return false;
  const std::optional<BoxcarTile> tile = best_boxcar_tile(ladder, work.end - work.begin);
  if (!tile) return false;
  launch_shaped(queue,
                {ceil_div(work.end - work.begin, tile->frames) * tile->across, tile->threads, tile->bytes(ladder)},
                boxcar_kernel, ladder, work, *tile);
  return true;
}

}  // namespace sluice
