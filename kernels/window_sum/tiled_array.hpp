// How the arrays of a window sum are cut into tiles.
//
// An array [outer][down][across] is seen as one tall image. Each of its axes is unrolled, so that a window round a seam
// is an ordinary one, and the planes lie one under the other. Tiles cut that image anywhere, so they are full whatever
// the shape. Windows that cross the end of a row or of a plane are summed too, and never stored.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/base/small_divisor.hpp"

namespace sluice {

template <class Index>
struct UnrolledAxis {
  Index length = 1;  // in memory
  Index origin = 0;  // the index at position 0
  Index begin = 0;   // the positions that are read, or written
  Index end = 1;
  u32 stride = 1;  // the positions from one tile to the next
  u32 extent = 1;  // and in one tile, with its halo

  [[nodiscard]] SLUICE_HOST_DEVICE bool has(Index position) const { return position - begin < end - begin; }

  // Positions go round only a few times, and a division would cost more than the sums.
  [[nodiscard]] SLUICE_HOST_DEVICE Index index_of(Index position) const {
    for (position += origin; position >= length;) position -= length;
    return position;
  }
};

struct TileNumber {
  u64 down;
  u64 across;
};

// The part of the image that one tile holds.
struct TileRegion {
  u64 outer;  // of its first row
  u32 top;    // that row's position in its plane
  u32 rows;
  u64 left;
};

struct TileRow {
  u64 outer;
  u32 position;
};

// The columns of a tile that an array has. They lie at consecutive indices, which start again from 0 at the seam.
struct TileColumns {
  static constexpr u32 kFar = 1U << 30U;  // beyond any tile

  u32 begin;
  u32 seam;  // at most kFar past `begin`
  u32 end;
  u64 first_index;
};

struct TiledArray {
  u64 outers = 1;
  UnrolledAxis<u32> down;
  UnrolledAxis<u64> across;
  Divisor period{1};  // the positions of a plane
  SmallDivisor by_pitch;

  [[nodiscard]] SLUICE_HOST_DEVICE u32 pitch() const { return across.extent; }

  [[nodiscard]] SLUICE_HOST_DEVICE TileRegion region_of(TileNumber tile) const {
    const u64 row = tile.down * down.stride;
    const u64 outer = period.quotient(row);
    return {outer, static_cast<u32>(row - (outer * period.value())),
            static_cast<u32>(std::min<u64>(down.extent, (outers * period.value()) - row)), tile.across * across.stride};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE TileRow row_of(const TileRegion& region, u32 row) const {
    const auto planes = static_cast<u32>(period.quotient(region.top + row));
    return {region.outer + planes, region.top + row - (planes * period.value())};
  }

  // The element at which a row begins in memory.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 start_of(TileRow row) const {
    return ((row.outer * down.length) + down.index_of(row.position)) * across.length;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE TileColumns columns_of(const TileRegion& region, u32 most) const {
    const u64 end = std::max(std::min(across.end, region.left + most), region.left);
    const u64 begin = std::min(std::max(across.begin, region.left), end);
    const u64 first_index = across.index_of(begin);
    const u64 seam = begin + std::min(across.length - first_index, u64{TileColumns::kFar});
    return {static_cast<u32>(begin - region.left), static_cast<u32>(seam - region.left),
            static_cast<u32>(end - region.left), first_index};
  }
};

}  // namespace sluice
