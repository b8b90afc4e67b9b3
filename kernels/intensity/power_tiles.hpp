// Cuts a TotalPower into tiles, alike on both devices. A tile holds either some whole rows, or part of one.
#pragma once

#include <algorithm>
#include <utility>

#include "sluice/kernels/intensity/intensity.hpp"

namespace sluice {

struct PowerTiles {
  static constexpr u32 kPowers = 4096;  // in a tile
  static constexpr u32 kLanes = 16;     // to which a tile's rows are padded

  TotalPower pass;
  u32 parts;        // values in a sample
  u32 used_planes;  // up to the last that is chosen
  u32 rows;         // of a whole tile
  u32 columns;
  u32 row_pitch;  // in a tile, in powers
  bool holds_rows;
  WideDivisor across;  // the tiles in a row

  struct Tile {
    Patch inputs;
    u32 pitch;  // of the patch's rows in the tile, in powers
    u64 first_output;
    u32 rows;
    u32 columns;
  };

  explicit PowerTiles(const TotalPower& whole)
      : pass(whole),
        parts(whole.amplitude == Amplitude::complex ? 2 : 1),
        used_planes(static_cast<u32>(std::bit_width(whole.chosen_planes))) {
    // With one plane, rows adjoin.
    if (pass.planes == 1) pass.columns *= std::exchange(pass.rows, 1);
    // Skipping the unused planes pays only if that leaves long rows.
    const bool holds_all = used_planes == pass.planes || pass.planes * pass.columns <= u64{4} * kLanes;
    const u64 held = holds_all ? pass.planes * pass.columns : ceil_to(used_planes * pass.columns, kLanes);
    holds_rows = held <= kPowers;
    rows = holds_rows ? static_cast<u32>(kPowers / held) : 1;
    const u64 tiles = holds_rows ? 1 : ceil_div(pass.columns, u64{kPowers} / used_planes / kLanes * kLanes);
    columns = static_cast<u32>(holds_rows ? pass.columns : ceil_to(ceil_div(pass.columns, tiles), kLanes));
    row_pitch = holds_rows ? static_cast<u32>(held) : 0;
    across = WideDivisor(ceil_div(pass.columns, columns));
  }

  [[nodiscard]] u64 count() const { return ceil_div(pass.rows, rows) * across.value(); }

  [[nodiscard]] SLUICE_HOST_DEVICE Tile at(u64 number) const {
    const u64 band = holds_rows ? number : across.quotient(number);
    const u64 top = band * rows;
    const u64 left = (number - (band * across.value())) * columns;
    const u64 row_samples = pass.planes * pass.columns;
    Tile tile{{((top * row_samples) + left) * parts},
              holds_rows ? row_pitch : columns,
              (top * pass.columns) + left,
              static_cast<u32>(std::min<u64>(pass.rows - top, rows)),
              static_cast<u32>(std::min<u64>(pass.columns - left, columns))};
    if (!holds_rows) {
      tile.inputs = {tile.inputs.first, tile.columns * parts, used_planes, pass.columns * parts};
    } else if (row_pitch == row_samples) {
      tile.inputs.columns = tile.rows * row_pitch * parts;
    } else {
      tile.inputs = {tile.inputs.first, used_planes * columns * parts, tile.rows, row_samples * parts};
    }
    return tile;
  }
};

template <class Real>
SLUICE_HOST_DEVICE Real power_of(const Real* sample, Amplitude amplitude) {
  if (amplitude == Amplitude::complex) return (sample[0] * sample[0]) + (sample[1] * sample[1]);
  return amplitude == Amplitude::real ? sample[0] * sample[0] : sample[0];
}

void add_powers_on_gpu(const Queue& queue, const PowerTiles& tiles);

}  // namespace sluice
