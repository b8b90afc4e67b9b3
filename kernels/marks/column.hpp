// How a stream's column, which has a byte for each sample, reaches the pieces that a detector finds.
#pragma once

#include <algorithm>
#include <span>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Where a detector's piece says which element of the window its value is from.
struct PieceLocator {
  u64 element_at = 0;  // the byte offset of a u64
  // If `step` is not 0, the u32 at `steps_at` counts further steps of that many elements.
  u64 steps_at = 0;
  u64 step = 0;
};

struct ColumnEntry {
  u64 element;
  u64 index;
};

// The index at an element that is among the entries, which are sorted. With no entries it is 0.
inline std::uint8_t column_index_at(std::span<const ColumnEntry> entries, u64 element) {
  if (entries.empty()) return 0;
  return static_cast<std::uint8_t>(std::ranges::lower_bound(entries, element, {}, &ColumnEntry::element)->index);
}

}  // namespace sluice
