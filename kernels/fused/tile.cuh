// One tile in shared memory: staging its samples, and summing its windows.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "sluice/kernels/base/small_divisor.hpp"
#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/vectors.hpp"
#include "sluice/kernels/fused/tile_search.hpp"

namespace sluice {

// How a block's threads share a tile. The host works it out, since the divisions would cost a fifth of the sums.
struct ThreadShares {
  // In staging, a thread takes one column of chunks, at every few rows.
  SmallDivisor pitch;
  u32 row_step = 0;
  u32 sample_step = 0;  // the same in samples, round the frame
  u32 last_loader = 0;  // it has the least to load
  // In summing, it slides down a strip of rows, one chunk wide.
  SmallDivisor chunks;
  u32 strip_rows = 0;

  ThreadShares() = default;
  ThreadShares(const TileSearch& search, u32 threads, u32 loaders)
      : pitch(search.staged_chunks()),
        row_step(loaders / pitch.value()),
        sample_step(row_step % search.window.down.length * search.window.across.length),
        last_loader(loaders - 1),
        chunks(search.tile_chunks),
        strip_rows(static_cast<u32>(ceil_div(search.tile_rows, threads / search.tile_chunks))) {}
};

struct Tile {
  static constexpr u32 kChunk = TileSearch::kChunk;

  const TileSearch& search;
  const ThreadShares& shares;
  uint4* staged;  // [staged_rows][staged_chunks] of unsigned 16-bit samples
  u32 first_row;
  u32 first_column;

  // Windows that cross an open end are summed too, and never reported.
  __device__ void stage(const std::byte* frame) const {
    const bool copies = search.has_whole_chunks() && reinterpret_cast<u64>(frame) % sizeof(uint4) == 0;
    if (copies && search.overhang == 0 && !search.window.down.wraps) {
      stage_whole_rows(reinterpret_cast<const uint4*>(frame));
    } else {
      stage_by_columns(frame, copies);
    }
  }

  // Copies go straight to shared memory, so all of a thread's are in flight at once.
  __device__ void finish_copies(u32 end, u32 step) const {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (search.sign_bits == 0) return;
#pragma unroll 2
    for (u32 place = threadIdx.x; place < end; place += step) staged[place] = without_signs(staged[place]);
  }

  __device__ void stage_whole_rows(const uint4* frame) const {
    constexpr u32 kAtOnce = 4;
    const u32 end = min(search.staged_rows(), search.window.down.length - first_row) * search.tile_chunks;
    const u32 loaders = shares.last_loader + 1;
    if (threadIdx.x >= loaders) return;
    frame += first_row * search.tile_chunks;
    u32 place = threadIdx.x;
    if (loaders == kWarpSize) {
#pragma unroll 1
      for (; place + ((kAtOnce - 1) * kWarpSize) < end; place += kAtOnce * kWarpSize) {
#pragma unroll
        for (u32 later = 0; later < kAtOnce * kWarpSize; later += kWarpSize)
          __pipeline_memcpy_async(staged + place + later, frame + place + later, sizeof(uint4));
      }
    }
#pragma unroll 1
    for (; place < end; place += loaders) __pipeline_memcpy_async(staged + place, frame + place, sizeof(uint4));
    finish_copies(end, loaders);
  }

  __device__ void stage_by_columns(const std::byte* frame, bool copies) const {
    const FrameWindow& window = search.window;
    const u32 first = shares.pitch.quotient(threadIdx.x);
    if (first >= min(shares.row_step, search.staged_rows())) return;
    const u32 chunk = threadIdx.x - (first * shares.pitch.value());
    const u32 rows = window.down.length;
    const u32 columns = window.across.length;
    const u32 column = wrap(first_column + ((chunk - search.halo) * kChunk) + columns, columns);
    const u32 end = search.staged_rows() * shares.pitch.value();
    const u32 step = shares.row_step * shares.pitch.value();
    const auto for_each_row = [&](const auto& visit) {
      u32 start = wrap(first_row + first + rows - search.halo, rows) * columns;
#pragma unroll 1
      for (u32 place = threadIdx.x; place < end; place += step) {
        visit(start, staged + place);
        start = min(start + shares.sample_step, start + shares.sample_step - (rows * columns));
      }
    };
    const auto* wide = reinterpret_cast<const std::uint16_t*>(frame);

    if (window.sample_size == 1) {
      for_each_row(
          [&](u32 start, uint4* to) { *to = chunk_of(reinterpret_cast<const std::uint8_t*>(frame) + start, column); });
    } else if (!copies) {
      for_each_row([&](u32 start, uint4* to) { *to = chunk_of(wide + start, column); });
    } else {
      for_each_row(
          [from = wide + column](u32 start, uint4* to) { __pipeline_memcpy_async(to, from + start, sizeof(uint4)); });
      finish_copies(end, step);
    }
  }

  // The samples of a row from `column` on, at any alignment, and round the seam.
  template <class Word>
  __device__ uint4 chunk_of(const Word* row, u32 column) const {
    const u32 before_seam = min(search.window.across.length - column, kChunk);
    PerLane<Word, kChunk> samples = load_vector<kChunk>(row + column, before_seam);
    if (before_seam < kChunk && search.window.across.wraps) {
#pragma unroll
      for (u32 lane = 1; lane < kChunk; ++lane)
        samples[lane] = lane < before_seam ? samples[lane] : row[lane - before_seam];
    }
    return without_signs(std::bit_cast<uint4>(cast_lanes<std::uint16_t>(samples)));
  }

  // Raises signed samples by half their range.
  [[nodiscard]] __device__ uint4 without_signs(uint4 words) const {
    const u32 signs = search.sign_bits;
    return {words.x ^ signs, words.y ^ signs, words.z ^ signs, words.w ^ signs};
  }

  // For an index under four lengths, which tiles never exceed. A division would cost more than the sums.
  __device__ static u32 wrap(u32 index, u32 length) {
    index = min(index, index - (2 * length));
    return min(index, index - length);
  }

  // Calls `found(row, column, sum)`, in the tile's numbering, for the windows that exist and reach `least`, which
  // `found` may raise.
  template <u32 Width, class Found>
  __device__ void scan(const u32& least, const Found& found) const {
    constexpr u32 kColumns = kChunk + Width - 1;
    const u32 pitch = shares.pitch.value();
    const u32 strip = shares.chunks.quotient(threadIdx.x);
    const u32 chunk = threadIdx.x - (strip * search.tile_chunks);
    const u32 begin = strip * shares.strip_rows;
    const u32 end = min(begin + shares.strip_rows, min(search.tile_rows, search.window.down.sums - first_row));
    if (begin >= end) return;

    const uint4* leaving = staged + ((begin + search.halo) * pitch) + chunk + search.halo;
    const uint4* entering = leaving;
    const auto to_later = [&](u32 later) { return static_cast<int>(chunk + later < pitch ? later : later - pitch); };
    const int2 later{to_later(1), to_later(2)};
    u32 columns[kColumns] = {};

#pragma unroll 2
    for (u32 row = 1; row < search.window.down.window; ++row, entering += pitch) add_row<1>(columns, entering, later);

#pragma unroll 1
    for (u32 row = begin; row < end; ++row, entering += pitch, leaving += pitch) {
      add_row<1>(columns, entering, later);
      u32 sums[kChunk] = {};
#pragma unroll
      for (u32 term = 0; term < Width; ++term) sums[0] += columns[term];
      u32 greatest = sums[0];
#pragma unroll
      for (u32 at = 1; at < kChunk; ++at) {
        sums[at] = sums[at - 1] + columns[at + Width - 1] - columns[at - 1];
        greatest = max(greatest, sums[at]);
      }
      if (greatest >= least) {
        // One copy of this rare path, not eight: it would crowd the common one out of registers and cache.
#pragma unroll 1
        for (u32 column = chunk * kChunk; column < (chunk + 1) * kChunk; ++column) {
          if (sums[0] >= least && first_column + column < search.window.across.sums) found(row, column, sums[0]);
#pragma unroll
          for (u32 at = 1; at < kChunk; ++at) sums[at - 1] = sums[at];
        }
      }
      add_row<-1>(columns, leaving, later);
    }
  }

  // A dot product with (sign, 0) or (0, sign) unpacks a sample and adds it in one instruction.
  template <int Sign, u32 Columns>
  __device__ static void add_row(u32 (&columns)[Columns], const uint4* row, int2 later) {
    const uint4 own = row[0];
    const uint4 next = row[later.x];
    const uint4 last = Columns > 2 * kChunk ? row[later.y] : uint4{};
    const u32 words[] = {own.x, own.y, own.z, own.w, next.x, next.y, next.z, next.w, last.x, last.y, last.z, last.w};
#pragma unroll
    for (u32 at = 0; at < Columns; ++at) {
      const u32 weights = (Sign & 0xff) << (at % 2 * 8);
      asm("dp2a.lo.u32.s32 %0, %1, %2, %0;" : "+r"(columns[at]) : "r"(words[at / 2]), "r"(weights));
    }
  }

  // The sum's place in its frame.
  [[nodiscard]] __device__ u32 cell_of(u32 row, u32 column) const {
    const auto& [down, across] = std::tie(search.window.down, search.window.across);
    return (wrap(first_row + row + down.lead(), down.sums) * across.sums) +
           wrap(first_column + column + across.lead(), across.sums);
  }

  // Few windows get this far, so their neighbours are simply summed again.
  [[nodiscard]] __device__ bool is_local_maximum(u32 row, u32 column, u32 sum) const {
    const auto& [down, across] = std::tie(search.window.down, search.window.across);
    const u32 pitch = search.staged_chunks() * kChunk;
#pragma unroll 1
    for (u32 offset = 0; offset < 9; ++offset) {
      // Beyond the low end, these wrap round to be huge.
      const bool exists = (down.wraps || first_row + row + (offset / 3) - 1 < down.sums) &&
                          (across.wraps || first_column + column + (offset % 3) - 1 < across.sums);
      if (offset == 4 || !exists) continue;
      const auto* samples = reinterpret_cast<const std::uint16_t*>(staged) + ((row + (offset / 3)) * pitch) + column +
                            (offset % 3) + kChunk - 1;
      u32 neighbour = 0;
#pragma unroll 1
      for (u32 line = 0; line < down.window; ++line, samples += pitch) {
#pragma unroll 1
        for (u32 at = 0; at < across.window; ++at) neighbour += samples[at];
      }
      if (offset < 4 ? sum < neighbour : sum <= neighbour) return false;
    }
    return true;
  }
};

}  // namespace sluice
