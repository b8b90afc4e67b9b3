// How CPU kernels share one large frame among threads.
#pragma once

#include "sluice/kernels/device/crew.hpp"

namespace sluice {

inline constexpr u64 kMostFrameParts = 128;

// A part should take longer than waking a thread for it.
constexpr u64 most_parts_of_frame(u64 cells) {
  constexpr u64 kLeastPartCells = u64{1} << 16U;
  return std::clamp<u64>(cells / kLeastPartCells, 1, kMostFrameParts);
}

inline u64 parts_of_frame(u64 cells, const Crew& crew) {
  const u64 most = most_parts_of_frame(cells);
  return most == 1 ? 1 : std::min(most, crew.threads());
}

struct Slice {
  u64 begin;
  u64 end;

  // One of `parts` nearly equal slices of [0, count).
  static constexpr Slice of(u64 count, u64 part, u64 parts) {
    return parts == 1 ? Slice{0, count} : Slice{count * part / parts, count * (part + 1) / parts};
  }
};

}  // namespace sluice
