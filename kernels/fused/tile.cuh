// One tile in shared memory: staging its samples, and summing its windows.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/vectors.hpp"
#include "sluice/kernels/fused/tile_search.hpp"

namespace sluice {

struct Tile {
  static constexpr u32 kChunk = TileSearch::kChunk;

  const TileSearch& search;
  uint4* staged;  // [staged_rows][staged_chunks] of unsigned 16-bit samples
  u32 first_row;
  u32 first_column;

  // Windows that cross an open end are summed too, and never reported.
  // Each thread takes one column of chunks, at every few rows.
  __device__ void stage(const std::byte* frame) const {
    const FrameWindow& window = search.window;
    const u32 pitch = search.staged_chunks();
    const u32 row_step = blockDim.x / pitch;
    const u32 first = threadIdx.x / pitch;
    const u32 end = first < row_step ? search.staged_rows() : 0;
    const u32 chunk = threadIdx.x % pitch;
    const u32 rows = window.down.length;
    const u32 columns = window.across.length;
    const u32 column = wrap(first_column + ((chunk - search.halo) * kChunk) + columns, columns);
    const auto start_of = [&](u32 row) { return wrap(first_row + row + rows - search.halo, rows) * columns; };
    const auto target = [&](u32 row) { return staged + (row * pitch) + chunk; };
    const auto* wide = reinterpret_cast<const std::uint16_t*>(frame);

    if (window.sample_size == 1) {
#pragma unroll 1
      for (u32 row = first; row < end; row += row_step)
        *target(row) = chunk_of(reinterpret_cast<const std::uint8_t*>(frame) + start_of(row), column);
    } else if (columns % kChunk != 0 || reinterpret_cast<u64>(frame) % sizeof(uint4) != 0) {
#pragma unroll 1
      for (u32 row = first; row < end; row += row_step) *target(row) = chunk_of(wide + start_of(row), column);
    } else {
      // All of a thread's loads are in flight at once.
#pragma unroll 1
      for (u32 row = first; row < end; row += row_step)
        __pipeline_memcpy_async(target(row), wide + start_of(row) + column, sizeof(uint4));
      __pipeline_commit();
      __pipeline_wait_prior(0);
      if (window.type != SampleType::int16) return;
#pragma unroll 1
      for (u32 row = first; row < end; row += row_step) *target(row) = without_signs(*target(row));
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

  // Each thread slides down a strip of rows, one chunk wide. It calls `found(row, column, sum)`, in the tile's
  // numbering, for the windows that exist and reach `least`, which `found` may raise.
  template <u32 Width, class Found>
  __device__ void scan(const u32& least, const Found& found) const {
    constexpr u32 kColumns = kChunk + Width - 1;
    const u32 pitch = search.staged_chunks();
    const u32 strips = blockDim.x / search.tile_chunks;
    const u32 strip_rows = (search.tile_rows + strips - 1) / strips;
    const u32 chunk = threadIdx.x % search.tile_chunks;
    const u32 begin = threadIdx.x / search.tile_chunks * strip_rows;
    const u32 end = min(begin + strip_rows, min(search.tile_rows, search.window.down.sums - first_row));
    if (begin >= end) return;

    const uint4* leaving = staged + ((begin + search.halo) * pitch) + chunk + search.halo;
    const uint4* entering = leaving;
    u32 columns[kColumns] = {};

#pragma unroll 2
    for (u32 row = 1; row < search.window.down.window; ++row, entering += pitch) add_row<1>(columns, entering);

#pragma unroll 1
    for (u32 row = begin; row < end; ++row, entering += pitch, leaving += pitch) {
      add_row<1>(columns, entering);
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
      add_row<-1>(columns, leaving);
    }
  }

  // A dot product with (sign, 0) or (0, sign) unpacks a sample and adds it in one instruction.
  template <int Sign, u32 Columns>
  __device__ static void add_row(u32 (&columns)[Columns], const uint4* row) {
    const uint4 own = row[0];
    const uint4 next = row[1];
    const uint4 last = Columns > 2 * kChunk ? row[2] : uint4{};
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
