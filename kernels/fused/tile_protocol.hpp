// What the two sides of a tile search share, beside its public description.
#pragma once

#include <atomic>

#include "sluice/kernels/fused/tile_search.hpp"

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
  static TileOrder last_in(const Mailbox& mailbox) { return {mailbox.orders[0].bits}; }
  void post(Mailbox& mailbox) const {
    for (Mailbox::Copy& copy : mailbox.orders) std::atomic_ref(copy.bits).store(bits, std::memory_order_release);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool follows(TileOrder last) const {
    return static_cast<std::int8_t>((bits >> 56U) - (last.bits >> 56U)) > 0;
  }
  [[nodiscard]] SLUICE_HOST_DEVICE TileOrder leave_after() const { return {((bits >> 56U) + 1) << 56U}; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 address() const { return bits & kAddressMask; }
  // None means "leave".
  [[nodiscard]] SLUICE_HOST_DEVICE u32 frames() const { return (bits >> 48U) & kMostFrames; }
};

// Whether a block can go to a kernel that stays on the GPU. A GPU that drives a display has a watchdog, which ends any
// kernel that runs for a few seconds, and the process's use of the GPU with it.
constexpr bool suits_resident_kernel(u64 tiles, u64 address, bool gpu_has_watchdog) {
  constexpr u64 kMostTiles = 4;  // more are quicker launched side by side
  return tiles <= kMostTiles && address <= TileOrder::kAddressMask && !gpu_has_watchdog;
}

}  // namespace sluice
