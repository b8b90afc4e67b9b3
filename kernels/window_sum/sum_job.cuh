// The steps of a tile on the GPU, in shared memory. All the threads of a block take each together.
#pragma once

#include "sluice/kernels/device/multiprocessors.cuh"
#include "sluice/kernels/window_sum/tile_index.cuh"

namespace sluice {

// A block that works through every gridDim-th tile of a job. Its shared memory has the buffers, and then an index for
// each source and for the target.
template <class Sum>
class GpuTeam {
 public:
  static LaunchShape shape_for(const SumJob& job) {
    return {std::min(job.tiles, kSumBlocksEach * multiprocessors()), kSumThreads,
            index_offset(job, job.source_count() + 1)};
  }

  __device__ GpuTeam(const SumJob& job, uint4* memory) : job_(job), memory_(kept_shared(memory)) {
    fill_indexes(blockIdx.x, 0, job.source_count());
    sync();
  }

  [[nodiscard]] __device__ Sum* buffers() const { return reinterpret_cast<Sum*>(memory_); }
  [[nodiscard]] __device__ u32 staged_rows(u64 /*tile*/) const { return index_of(0).rows; }
  __device__ static void sync() { __syncthreads(); }

  __device__ void stage(u32 source, u64 /*tile*/, Sum* to) const {
    stage_tile(job_.sources[source], index_of(source), to);
  }

  // It indexes this tile's target and the next tile's sources, which may be used after the next sync().
  __device__ void finish_staging(u64 tile, bool stores = true) const {
    sync();
    const u32 sources = job_.source_count();
    fill_indexes(tile + gridDim.x, tile + gridDim.x < job_.tiles ? 0 : sources, sources + (stores ? 1 : 0));
  }

  __device__ static void add_up_chunks(const Sum* from, u32 count, const SmallDivisor& steps, Sum* totals) {
    share_out_chunks(count, steps,
                     [&](u32 number, u32 first, auto step) { totals[number] = total_of_chunk(from + first, step); });
  }

  // Each core is the sum of `terms` of `totals`.
  __device__ static void sum_from_cores(const Sum* from, const Sum* after_cores, const Sum* totals, u32 terms,
                                        u32 count, const SumSweep& sweep, Sum* to) {
    const u32 rest = rest_of(sweep.window);
    share_out_chunks(count, sweep.step, [&](u32 number, u32 first, auto step) {
      Sum shared = totals[number];
#pragma unroll 4
      for (u32 term = 1; term < terms; ++term) shared += totals[number + (term * step)];
#pragma unroll 4
      for (u32 term = 0; term < rest; ++term) shared += after_cores[first + (term * step)];
      sum_from_chunk(from + first, shared, after_cores + first + (rest * step), step, to + first);
    });
  }

  __device__ static void sweep(const Sum* from, u32 count, const SumSweep& sweep, Sum* to, Sum* totals) {
    const u32 step = sweep.step.value();
    if (sweep.window > kShortWindow) {
      const auto chunks = static_cast<u32>(core_chunks_of(sweep.window));
      add_up_chunks(from + (kSumChunk * step), count + ((chunks - 1) * kSumChunk * step), sweep.step, totals);
      sync();
      sum_from_cores(from, from + ((chunks + 1) * kSumChunk * step), totals, chunks, count, sweep, to);
    } else if (step == 1) {
      sweep_across(from, count, sweep.window, to, [](u32 /*first*/, const auto& /*sums*/) {});
    } else if (step % SumVector<Sum>::kLanes == 0) {
      sweep_down<SumVector<Sum>>(from, count, sweep, to);
    } else {
      sweep_down<SumVector<Sum, 1>>(from, count, sweep, to);
    }
  }

  template <class ValueAt>
  __device__ void store(u64 /*tile*/, const ValueAt& value_at) const {
    constexpr u32 kLanes = kMovedAtOnce<Sum>;
    auto* output = reinterpret_cast<decltype(value_at(0U))*>(job_.output);
    share_out_tile<kLanes>(job_.target, index_of(job_.source_count()), output, [&](const auto& lane_at) {
#pragma unroll
      for (u32 lane = 0; lane < kLanes; ++lane) {
        const auto [element, exists, first_place, distance, is_in_tile] = lane_at(lane);
        const auto value =
            value_at(exists ? first_place + distance : 0);  // outside the condition, which spares a branch
        if (exists) *element = value;
      }
    });
  }

 private:
  __host__ __device__ static u32 index_offset(const SumJob& job, u32 number) {
    const u32 index_bytes = TileIndex::bytes_for(job.sources[0].array.down.extent);
    return (SumJob::values_for(job.buffer_size) * sizeof(Sum)) + (number * index_bytes);
  }

  [[nodiscard]] __device__ TileIndex& index_of(u32 number) const {
    return *reinterpret_cast<TileIndex*>(memory_ + index_offset(job_, number));
  }

  // The slices are dealt to the warps from the last on, since those have the least to sum. A target is one tile behind.
  __device__ void fill_indexes(u64 tile, u32 which, u32 end) const {
    const u32 slices = 1 + TileIndex::slices_for(job_.sources[0].array.down.extent);
#pragma unroll 1
    for (u32 slice = (blockDim.x - 1 - threadIdx.x) / kWarpSize;; slice += blockDim.x / kWarpSize) {
#pragma unroll 1
      for (; slice >= slices; slice -= slices) ++which;
      if (which >= end) return;
      const bool is_target = which == job_.source_count();
      const TiledArray& array = is_target ? job_.target : job_.sources[which].array;
      index_of(which).fill(array, job_.number_of(is_target ? tile - gridDim.x : tile), slice, is_target);
    }
  }

  const SumJob& job_;
  std::byte* memory_;
};

}  // namespace sluice
