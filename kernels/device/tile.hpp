// The tile skeleton: a part of an array is read once, with its halo, into fast memory, and worked on there.
// This is what both devices share, and the CPU's half. tile.cuh has the GPU's.
#pragma once

#include "sluice/kernels/device/sample_reader.hpp"
#include "sluice/kernels/device/sample_writer.hpp"
#include "sluice/kernels/device/tile_tuning.hpp"

namespace sluice {

// Rows of consecutive samples, `pitch` apart. Along the middle axis of [outer][length][inner], a narrow `inner` makes
// one long row, and a wide one makes a row for each position, with `inner` as the pitch.
struct Patch {
  u64 first = 0;
  u32 columns = 0;
  u32 rows = 1;
  u64 pitch = 0;
};

template <class Value>
void read_patch(const SampleReader& from, const Patch& patch, Value* tile, u64 tile_pitch) {
  if (patch.pitch == patch.columns && tile_pitch == patch.columns)
    return from.read(patch.first, patch.rows * tile_pitch, tile);
  for (u64 row = 0; row < patch.rows; ++row)
    from.read(patch.first + (row * patch.pitch), patch.columns, tile + (row * tile_pitch));
}

template <class Value>
void write_patch(const SampleWriter& to, const Patch& patch, const Value* tile, u64 tile_pitch) {
  if (patch.pitch == patch.columns && tile_pitch == patch.columns)
    return to.write(patch.first, patch.rows * tile_pitch, tile);
  for (u64 row = 0; row < patch.rows; ++row)
    to.write(patch.first + (row * patch.pitch), patch.columns, tile + (row * tile_pitch));
}

}  // namespace sluice
