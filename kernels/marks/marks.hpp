// Kernels that run beside any detector's own: one reads a column at its pieces, and one finds the frames with NaNs.
#pragma once

#include <cmath>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/marks/column.hpp"

namespace sluice {

// Writes an entry for each piece of a page. The grid is one row of kThreads, since only the device knows the count.
struct GatherColumn {
  static constexpr u64 kThreads = 512;

  const std::byte* pieces;
  u64 piece_bytes;
  const u64* count;
  PieceLocator locator;
  const std::uint8_t* column;
  ColumnEntry* entries;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    const u64 end = *count;
    for (; first < end; first += kThreads) {
      for (u64 index = first; index < first + Lanes && index < end; ++index) {
        const std::byte* piece = pieces + (index * piece_bytes);
        u64 element = *reinterpret_cast<const u64*>(piece + locator.element_at);
        if (locator.step != 0) element += locator.step * *reinterpret_cast<const u32*>(piece + locator.steps_at);
        entries[index] = {element, column[element]};
      }
    }
  }
};

// Sets marks[1 + f] if frame f has a NaN in a watched cell, and marks[0] if any frame has. There is one row.
struct MarkNanFrames {
  static constexpr u32 kGpuLanes = 8;

  AnySamples input;
  u64 frame_values;
  u64 cell_values;
  const std::uint8_t* watched;  // by cell; null if all are
  std::uint8_t* marks;
  const u64* nans_met = nullptr;  // if set, a count that includes these samples' NaNs. While it is 0, none is read.

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    if (nans_met != nullptr && *nans_met == 0) return;
    const PerLane<float, Lanes> values = input.load<float, Lanes>(first);
    u32 nans = 0;
    for (const float value : values) nans += std::isnan(value) ? 1 : 0;
    for (u32 lane = 0; nans != 0 && lane < Lanes; ++lane) {
      if (!std::isnan(values[lane])) continue;
      if (watched != nullptr && watched[(first + lane) % frame_values / cell_values] == 0) continue;
      mark(marks);
      mark(marks + 1 + ((first + lane) / frame_values));
    }
  }

  // Several threads may set one mark. A GPU's byte stores need no atomics for that.
  SLUICE_HOST_DEVICE static void mark(std::uint8_t* flag) {
#ifdef __CUDA_ARCH__
    *flag = 1;
#else
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
  }
};

}  // namespace sluice
