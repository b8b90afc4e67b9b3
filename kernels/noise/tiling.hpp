// The tiles in which noise and baselines are measured.
#pragma once

#include <algorithm>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// An array [outer][length][inner] whose middle axis is cut into tiles. What is measured on them is an array
// [outer][tile][inner].
struct Tiling {
  u64 outer = 1;
  u64 length = 0;
  u64 inner = 1;
  u64 tile = 1;
  u64 lead = 0;  // the positions of the first tile that lie before the array

  [[nodiscard]] SLUICE_HOST_DEVICE u64 tiles() const { return ceil_div(length + lead, tile); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 begin_of(u64 index) const { return index == 0 ? 0 : (index * tile) - lead; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 size_of(u64 index) const {
    return std::min(begin_of(index + 1), length) - begin_of(index);
  }
  // One for each tile of each series.
  [[nodiscard]] u64 results() const { return outer * tiles() * inner; }
};

}  // namespace sluice
