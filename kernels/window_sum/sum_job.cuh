// The steps of a tile on the GPU, in shared memory. All the threads of a block take each together.
#pragma once

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/tile_tuning.hpp"
#include "sluice/kernels/window_sum/sum_job.hpp"
#include "sluice/kernels/window_sum/sum_tuning.hpp"

namespace sluice {

// What one instruction moves to or from shared memory.
template <class Sum, u32 Lanes = 16 / sizeof(Sum)>
struct alignas(Lanes * sizeof(Sum)) SumVector {
  static constexpr u32 kLanes = Lanes;

  Sum lanes[Lanes];

  __device__ static SumVector& at(Sum* place) { return *reinterpret_cast<SumVector*>(place); }
  __device__ static SumVector at(const Sum* place) { return *reinterpret_cast<const SumVector*>(place); }

  __device__ void operator+=(const SumVector& other) {
#pragma unroll
    for (u32 lane = 0; lane < Lanes; ++lane) lanes[lane] += other.lanes[lane];
  }
};

// Stores the first lanes of `values`, as many as fill whole vectors.
template <u32 Count, class Sum, class Values>
__device__ void store_aligned(const Values& values, Sum* to) {
  using Vector = SumVector<Sum>;
#pragma unroll
  for (u32 first = 0; first < Count; first += Vector::kLanes) {
    Vector vector;
#pragma unroll
    for (u32 lane = 0; lane < Vector::kLanes; ++lane) vector.lanes[lane] = values[first + lane];
    Vector::at(to + first) = vector;
  }
}

struct GpuTeam {
  // A thread's rows in a sweep down, and its vectors in one across. Odd, so that threads keep to different banks.
  static constexpr u32 kStripRows = 5;
  static constexpr u32 kRunVectors = 3;

  __device__ static void sync() { __syncthreads(); }

  template <class Sum>
  __device__ static void stage(const TileSource& source, TileNumber tile, Sum* to) {
    constexpr u32 kLanes = kVectorLanes<Sum>;
    const TiledArray& array = source.array;
    const TileRegion region = array.region_of(tile);
    const u32 columns = static_cast<u32>(min(u64{array.pitch()}, max(array.across.end, region.left) - region.left));
#pragma unroll 1
    for (u32 item = threadIdx.x; item < region.rows * array.row_items.value(); item += blockDim.x) {
      const auto number = static_cast<u32>(array.row_items.quotient(item));
      const u32 column = (item * kLanes) - (number * array.pitch());
      const TileRow row = array.row_of(region, number);
      Sum* vector = to + (item * kLanes);
      if (row.position >= array.down.end || column >= columns) {
        store_aligned<kLanes>(PerLane<Sum, kLanes>{}, vector);
        continue;
      }
      const u64 start = array.start_of(row);
      u64 index = array.across.index_of(region.left + column);
      u32 done = 0;
#pragma unroll 1
      do {  // more than once only at a seam
        const auto count = static_cast<u32>(min(u64{kLanes - done}, array.across.length - index));
        const PerLane<Sum, kLanes> values = source.reader.load<Sum, kLanes>(start + index, count);
        if (done == 0) {
          store_aligned<kLanes>(values, vector);
        } else {
#pragma unroll
          for (u32 lane = 0; lane + 1 < kLanes; ++lane) {
            if (lane < count) vector[done + lane] = values[lane];
          }
        }
        done += count;
        index = 0;
      } while (done < kLanes && column + done < columns);
    }
  }

  // A short window whose step is whole Vectors. A thread keeps the rows that its sums share in registers.
  template <class Vector, class Sum>
  __device__ static void sweep_down(const Sum* from, u32 count, const SumSweep& sweep, Sum* to) {
    const u32 step = sweep.step.value();
    const u32 last = count + sweep.halo - Vector::kLanes;
#pragma unroll 1
    for (u32 item = threadIdx.x * Vector::kLanes;; item += blockDim.x * Vector::kLanes) {
      const u32 first = item + (static_cast<u32>(sweep.step.quotient(item)) * (kStripRows - 1) * step);
      if (first >= count) return;
      Vector rows[kStripRows];
      Vector sums[kStripRows];
      u32 next = first;
#pragma unroll
      for (u32 row = 0; row < kStripRows; ++row, next += step)
        sums[row] = rows[row] = Vector::at(from + min(next, last));
#pragma unroll 1
      for (u32 term = 1; term < sweep.window; term += kStripRows) {
#pragma unroll
        for (u32 turn = 0; turn < kStripRows; ++turn, next += step) {
          if (term + turn >= sweep.window) break;
          rows[turn] = Vector::at(from + min(next, last));
#pragma unroll
          for (u32 row = 0; row < kStripRows; ++row) sums[row] += rows[(row + turn + 1) % kStripRows];
        }
      }
#pragma unroll
      for (u32 row = 0; row < kStripRows; ++row) {
        if (first + (row * step) < count) Vector::at(to + first + (row * step)) = sums[row];
      }
    }
  }

  // A short window with a step of 1. It shows each thread's sums to `see(first, sums)`; the last may pass `count`.
  template <class Sum, class See>
  __device__ static void sweep_across(const Sum* from, u32 count, u32 window, Sum* to, const See& see) {
    using Vector = SumVector<Sum>;
    constexpr u32 kLanes = Vector::kLanes;
    constexpr u32 kRun = kRunVectors * kLanes;
#pragma unroll 1
    for (u32 first = threadIdx.x * kRun; first < count; first += blockDim.x * kRun) {
      Sum terms[kRun + kLanes];
      PerLane<Sum, kRun> sums;
      const auto load = [&](u32 place, u32 offset) {
        const Vector vector = Vector::at(from + first + offset);
#pragma unroll
        for (u32 lane = 0; lane < kLanes; ++lane) terms[place + lane] = vector.lanes[lane];
      };
#pragma unroll
      for (u32 place = 0; place < kRun; place += kLanes) load(place, place);
#pragma unroll
      for (u32 lane = 0; lane < kRun; ++lane) sums[lane] = terms[lane];
#pragma unroll 1
      for (u32 term = 0; term + 1 < window; term += kLanes) {
        load(kRun, kRun + term);
#pragma unroll
        for (u32 shift = 1; shift <= kLanes; ++shift) {
          if (term + shift >= window) break;
#pragma unroll
          for (u32 lane = 0; lane < kRun; ++lane) sums[lane] += terms[lane + shift];
        }
#pragma unroll
        for (u32 lane = 0; lane < kRun; ++lane) terms[lane] = terms[lane + kLanes];
      }
      store_aligned<kRun>(sums, to + first);
      see(first, sums);
    }
  }

  // Calls `visit(number, first)` for each chunk of each series.
  template <class Visit>
  __device__ static void for_each_chunk(u32 count, const Divisor& step, const Visit& visit) {
#pragma unroll 1
    for (u32 number = threadIdx.x; number * kSumChunk < count; number += blockDim.x)
      visit(number, number + (static_cast<u32>(step.quotient(number)) * (kSumChunk - 1) * step.value()));
  }

  template <class Sum>
  __device__ static void add_up_chunks(const Sum* from, u32 count, const Divisor& step, Sum* totals) {
    for_each_chunk(count, step,
                   [&](u32 number, u32 first) { totals[number] = total_of_chunk(from + first, step.value()); });
  }

  // Each core is the sum of `terms` of `totals`.
  template <class Sum>
  __device__ static void sum_from_cores(const Sum* from, const Sum* after_cores, const Sum* totals, u32 terms,
                                        u32 count, const SumSweep& sweep, Sum* to) {
    const u32 step = sweep.step.value();
    const u32 rest = rest_of(sweep.window);
    for_each_chunk(count, sweep.step, [&](u32 number, u32 first) {
      Sum shared = totals[number];
      for (u32 term = 1; term < terms; ++term) shared += totals[number + (term * step)];
      for (u32 term = 0; term < rest; ++term) shared += after_cores[first + (term * step)];
      sum_from_chunk(from + first, shared, after_cores + first + (rest * step), step, to + first);
    });
  }

  template <class Sum>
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

  // Neighbouring threads store neighbouring values, wherever a row begins.
  template <class ValueAt>
  __device__ static void store(const SumJob& job, TileNumber tile, const ValueAt& value_at) {
    using Value = decltype(value_at(0U));
    const TiledArray& array = job.target;
    const TileRegion region = array.region_of(tile);
    const WrittenColumns columns = array.written_columns(region);
    const u32 row_items = array.row_items.value();
#pragma unroll 1
    for (u32 item = threadIdx.x; item < region.rows * row_items; item += blockDim.x) {
      const auto number = static_cast<u32>(array.row_items.quotient(item));
      const TileRow row = array.row_of(region, number);
      if (!array.down.has(row.position)) continue;
      Value* start = reinterpret_cast<Value*>(job.output) + array.start_of(row);
      Value* before_seam = start + columns.first_index - columns.begin;
      Value* after_seam = start - columns.seam;
      u32 column = columns.begin + item - (number * row_items);
#pragma unroll
      for (u32 turn = 0; turn < kStoresOfThread; ++turn, column += row_items) {
        if (column < columns.end)
          (column < columns.seam ? before_seam : after_seam)[column] = value_at((number * array.pitch()) + column);
      }
    }
  }
};

}  // namespace sluice
