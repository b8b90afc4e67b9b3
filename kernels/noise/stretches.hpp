// Changes each sample by terms that hold along a stretch of its series. They are loaded once for many samples.
//
// An Op has these members, and is instantiated from stretches_cpu.hpp and stretches_gpu.cuh:
//   Value                     the type that it computes in
//   terms(at)                 those of one stretch of one series, from arrays [outer][stretch][inner]
//   operator()(sample, terms, place, counted)
//   counts                    the tally that `counted` goes to
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/device/sample_writer.hpp"
#include "sluice/kernels/noise/tiling.hpp"

namespace sluice {

// The low 32 bits of where a sample lies.
struct StretchPlace {
  u32 in_stretch;
  u32 in_series;
};

// For a stretch of up to 2^31 positions.
template <class Real>
SLUICE_HOST_DEVICE Real distance_of(StretchPlace place) {
  return static_cast<Real>(static_cast<std::int32_t>(place.in_stretch));
}

struct StretchLayout {
  Tiling tiling;  // a stretch is a tile, but the lead may be longer than one
  u64 per_row;    // in the arrays of terms
  u64 begin;      // the positions to write
  u64 end;

  // The stretches are the tiles.
  static StretchLayout of_tiles(const Tiling& tiles, u64 begin = 0) {
    return {tiles, tiles.tiles(), begin, tiles.length};
  }

  // Stretch k runs from the centre of tile k - 1 to that of tile k. The terms have room for one more.
  static StretchLayout between_centres(Tiling tiles, u64 begin, u64 end) {
    const u64 per_row = tiles.tiles() + 2;
    tiles.lead += tiles.tile - (tiles.tile / 2);
    return {tiles, per_row, begin, end};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 written() const { return end - begin; }
  [[nodiscard]] u64 terms() const { return tiling.outer * per_row * tiling.inner; }
};

// The output is [outer][written][inner]. It may be the input itself, if that is the same.
struct StretchPass {
  StretchLayout stretches;
  AnySamples from;
  SampleWriter to;
};

template <class Op>
void run_stretches_on_cpu(Crew& crew, const StretchPass& pass, const Op& op);
template <class Op>
void run_stretches_on_gpu(const Queue& queue, const StretchPass& pass, const Op& op);

template <class Op>
void run_stretches(const Queue& queue, const StretchPass& pass, const Op& op) {
  if (pass.stretches.tiling.outer * pass.stretches.written() == 0) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_stretches_on_gpu(queue, pass, op);
  }
  run_stretches_on_cpu(queue.crew(), pass, op);
}

}  // namespace sluice
