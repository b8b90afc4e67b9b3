// Window sums along one axis of a tile in a GPU's shared memory. All the threads of a block call these together.
#pragma once

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/window_sum/sum_job.hpp"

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
  __device__ void slide(const SumVector& leaving, const SumVector& entering) {
#pragma unroll
    for (u32 lane = 0; lane < Lanes; ++lane) lanes[lane] += entering.lanes[lane] - leaving.lanes[lane];
  }
};

// These two move whole vectors.
template <u32 Count, class Sum>
__device__ void load_aligned(const Sum* from, Sum* values) {
#pragma unroll
  for (u32 first = 0; first < Count; first += SumVector<Sum>::kLanes) {
    const auto vector = SumVector<Sum>::at(from + first);
#pragma unroll
    for (u32 lane = 0; lane < vector.kLanes; ++lane) values[first + lane] = vector.lanes[lane];
  }
}

template <class Sum, size_t Count>
__device__ void store_aligned(const std::array<Sum, Count>& values, Sum* to) {
#pragma unroll
  for (u32 first = 0; first < Count; first += SumVector<Sum>::kLanes) {
    SumVector<Sum> vector;
#pragma unroll
    for (u32 lane = 0; lane < vector.kLanes; ++lane) vector.lanes[lane] = values[first + lane];
    SumVector<Sum>::at(to + first) = vector;
  }
}

// A thread's rows in a sweep down, and its values in one across. Odd numbers of vectors keep threads to different
// banks.
template <class Sum>
inline constexpr u32 kStripRows = std::is_integral_v<Sum> ? 7 : 5;
template <class Sum>
inline constexpr u32 kRunLength = 3 * SumVector<Sum>::kLanes;

// Integers are exact in any order, so each sum is had from the one before.
template <class Vector, std::integral Sum>
__device__ void sum_strip(const Sum* from, u32 first, u32 count, const SumSweep& sweep, Sum* to) {
  const u32 step = sweep.step.value();
  const Sum* entering = from + first;
  Vector sum{};
#pragma unroll 2
  for (u32 term = 0; term < sweep.window; ++term, entering += step) sum += Vector::at(entering);
  Vector::at(to + first) = sum;
#pragma unroll
  for (u32 row = 1; row < kStripRows<Sum>; ++row, entering += step, first += step) {
    if (first + step >= count) return;
    sum.slide(Vector::at(from + first), Vector::at(entering));
    Vector::at(to + first + step) = sum;
  }
}

// The rows that its sums share stay in registers.
template <class Vector, std::floating_point Sum>
__device__ void sum_strip(const Sum* from, u32 first, u32 count, const SumSweep& sweep, Sum* to) {
  constexpr u32 kRows = kStripRows<Sum>;
  const u32 step = sweep.step.value();
  const u32 last = count + sweep.halo - Vector::kLanes;
  Vector rows[kRows];
  Vector sums[kRows];
  u32 next = first;
#pragma unroll
  for (u32 row = 0; row < kRows; ++row, next += step) sums[row] = rows[row] = Vector::at(from + min(next, last));
#pragma unroll 1
  for (u32 term = 1; term < sweep.window; term += kRows) {
#pragma unroll
    for (u32 turn = 0; turn < kRows; ++turn, next += step) {
      if (term + turn >= sweep.window) break;
      rows[turn] = Vector::at(from + min(next, last));
#pragma unroll
      for (u32 row = 0; row < kRows; ++row) sums[row] += rows[(row + turn + 1) % kRows];
    }
  }
#pragma unroll
  for (u32 row = 0; row < kRows; ++row) {
    if (first + (row * step) < count) Vector::at(to + first + (row * step)) = sums[row];
  }
}

// A short window whose step is whole Vectors.
template <class Vector, class Sum>
__device__ void sweep_down(const Sum* from, u32 count, const SumSweep& sweep, Sum* to) {
#pragma unroll 1
  for (u32 item = threadIdx.x * Vector::kLanes;; item += blockDim.x * Vector::kLanes) {
    const u32 first = item + (sweep.step.quotient(item) * (kStripRows<Sum> - 1) * sweep.step.value());
    if (first >= count) return;
    sum_strip<Vector>(from, first, count, sweep, to);
  }
}

template <std::integral Sum>
__device__ PerLane<Sum, kRunLength<Sum>> sum_run(const Sum* from, u32 window) {
  constexpr u32 kLanes = SumVector<Sum>::kLanes;
  constexpr u32 kRun = kRunLength<Sum>;
  Sum leaving[kRun];
  Sum entering[kRun + kLanes];
  load_aligned<kRun>(from, leaving);
  PerLane<Sum, kRun> sums{};
#pragma unroll 1
  for (const Sum* end = from + (window / kLanes * kLanes); from < end; from += kLanes) {
    const auto vector = SumVector<Sum>::at(from);
    for (const Sum term : vector.lanes) sums[0] += term;
  }
  load_aligned<kRun + kLanes>(from, entering);
  // Registers cannot be indexed at run time, so each rest has code of its own.
#pragma unroll
  for (u32 rest = 0; rest < kLanes; ++rest) {
    if (rest != window % kLanes) continue;
#pragma unroll
    for (u32 term = 0; term < rest; ++term) sums[0] += entering[term];
#pragma unroll
    for (u32 at = 1; at < kRun; ++at) sums[at] = sums[at - 1] + entering[rest + at - 1] - leaving[at - 1];
  }
  return sums;
}

template <std::floating_point Sum>
__device__ PerLane<Sum, kRunLength<Sum>> sum_run(const Sum* from, u32 window) {
  constexpr u32 kLanes = SumVector<Sum>::kLanes;
  constexpr u32 kRun = kRunLength<Sum>;
  constexpr u32 kRing = kRun + kLanes;
  Sum ring[kRing];
  load_aligned<kRun>(from, ring);
  PerLane<Sum, kRun> sums;
#pragma unroll
  for (u32 at = 0; at < kRun; ++at) sums[at] = ring[at];
#pragma unroll 1
  for (u32 term = 1; term < window; term += kRing, from += kRing) {
#pragma unroll
    for (u32 turn = 0; turn < kRing; ++turn) {
      if (term + turn >= window) break;
      if (turn % kLanes == 0) load_aligned<kLanes>(from + kRun + turn, ring + ((kRun + turn) % kRing));
#pragma unroll
      for (u32 at = 0; at < kRun; ++at) sums[at] += ring[(at + turn + 1) % kRing];
    }
  }
  return sums;
}

// A short window with a step of 1. It shows each thread's sums to `see(first, sums)`; the last may pass `count`.
template <class Sum, class See>
__device__ void sweep_across(const Sum* from, u32 count, u32 window, Sum* to, const See& see) {
#pragma unroll 1
  for (u32 first = threadIdx.x * kRunLength<Sum>; first < count; first += blockDim.x * kRunLength<Sum>) {
    const PerLane<Sum, kRunLength<Sum>> sums = sum_run(from + first, window);
    store_aligned(sums, to + first);
    see(first, sums);
  }
}

// Calls `visit(number, first, step)` for each chunk of each series. A step of 1 has code of its own, which spares an
// instruction for each access.
template <class Visit>
__device__ void share_out_chunks(u32 count, const SmallDivisor& step, const Visit& visit) {
#pragma unroll 1
  for (u32 number = threadIdx.x; number * kSumChunk < count; number += blockDim.x) {
    if (step.value() == 1) {
      visit(number, number * kSumChunk, std::integral_constant<u32, 1>{});
    } else {
      visit(number, number + (step.quotient(number) * (kSumChunk - 1) * step.value()), step.value());
    }
  }
}

}  // namespace sluice
