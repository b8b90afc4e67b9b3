// The fused GPU kernel: window sums that never leave the chip, with max_find or local_max as their epilogue.
#pragma once

#include "sluice/kernels/fused/frame_window.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

enum class Epilogue : std::uint8_t {
  frame_maximum,
  partial_maxima,  // the hybrid form: one for each warp
  local_maxima,
};

// How a frame is cut into tiles that fit shared memory. Tiles count windows by their first sample.
struct TileSearch {
  static constexpr u32 kChunk = 8;  // the columns of one thread: 16 bytes of samples
  static constexpr u32 kMostThreads = 512;

  TileSearch(const FrameWindow& frame_window, Epilogue wanted, Level level);

  FrameWindow window;
  Epilogue epilogue;
  // Signed samples are shifted to be unsigned. These three allow for that.
  u32 sign_bits;  // of two samples
  u32 least_sum;
  u64 key_offset;

  u32 halo;      // rows, and chunks, staged on each side for local_max's neighbours
  u32 overhang;  // chunks staged for the windows' ends; none if the tile's own first chunks serve
  u32 tile_chunks;
  u32 tile_rows;
  u32 tiles_across;
  u32 tiles_per_frame;

  // Whether the frame's rows can be staged as they are.
  [[nodiscard]] SLUICE_HOST_DEVICE bool has_whole_chunks() const {
    return window.sample_size == 2 && window.across.length % kChunk == 0;
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 staged_chunks() const { return tile_chunks + overhang + (2 * halo); }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 staged_rows() const { return tile_rows + window.down.window - 1 + (2 * halo); }

  // It must start zeroed, and the kernel leaves it so.
  [[nodiscard]] u64 scratch_bytes(u64 frames) const;
  // The most pieces that the two max_find epilogues can give.
  [[nodiscard]] u64 most_maxima(u64 frames) const { return frames * tiles_per_frame * (kMostThreads / 32); }
};

// Shared memory through which the host gives work to a resident kernel. It starts zeroed.
struct Mailbox {
  // Warps watch in turn, each its own copy, so an order waits for only a part of a round trip on the link.
  static constexpr u32 kWatchers = 4;
  struct alignas(128) Copy {
    u64 bits;
  };

  std::array<Copy, kWatchers> orders;
  alignas(64) u32 occupied;  // whether a kernel is, or will be, watching `orders`
};

// Pieces are LocatedSamples in the sums' numbering. The kernel signs the page's receipt. `frames` may be in shared
// host memory: each sample is read once, halos apart.
//
// With a mailbox, a small block goes to a kernel that stays for the next, until dismiss_resident() or a second
// without work. Then one block at a time may be in flight, always with the same page. If the queue falls idle
// with the receipt unsigned, the order crossed the kernel's leaving and must be given again.
void search_tiles(const Queue& queue, const TileSearch& search, const std::byte* frames, u64 frame_count,
                  std::byte* scratch, const Page& page, Mailbox* mailbox);

// Must precede any other work on the queue, which would otherwise wait for the kernel to give up.
void dismiss_resident(Mailbox& mailbox);

}  // namespace sluice
