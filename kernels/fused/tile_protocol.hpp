// What the two sides of a tile search share, beside its public description.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The start of the scratch memory. A FrameTally for each frame follows.
struct alignas(16) GridTally {
  u32 pieces;
  u32 blocks_done;
  u64 started_at;
};

struct alignas(16) FrameTally {
  unsigned long long best;  // the only 64-bit type that atomicMax takes
  u32 tiles_done;
};

// One word, so that a kernel gets it in one read across the link. The serial number makes a repeat differ.
struct TileOrder {
  static constexpr u64 kAddressMask = (u64{1} << 48U) - 1;
  static constexpr u64 kMostFrames = 255;

  u64 bits;

  [[nodiscard]] TileOrder next(const std::byte* address, u64 frame_count) const {
    return {(((bits >> 56U) + 1) << 56U) | (frame_count << 48U) | reinterpret_cast<u64>(address)};
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 address() const { return bits & kAddressMask; }
  // None means "leave".
  [[nodiscard]] SLUICE_HOST_DEVICE u32 frames() const { return (bits >> 48U) & kMostFrames; }
};

}  // namespace sluice
