#include "sluice/kernels/fused/tile_search.hpp"

#include <atomic>

#include "sluice/kernels/fused/tile_protocol.hpp"

namespace sluice {
namespace {

constexpr u32 kMostTileChunks = 16;
constexpr u32 kMostStagedChunks = 1024;  // 16 KiB, so that a dozen tiles share a multiprocessor

// The size of the fewest equal parts of at most `most`.
u32 even_part(u32 total, u32 most) {
  return static_cast<u32>(ceil_div(total, ceil_div(total, most)));
}

u32 sign_bit_of(SampleType type) {
  return is_signed(type) ? 1U << ((8 * size_of(type)) - 1) : 0;
}

}  // namespace

TileSearch::TileSearch(const FrameWindow& frame_window, Epilogue wanted, Level level)
    : window(frame_window),
      epilogue(wanted),
      sign_bits(sign_bit_of(window.type) * 0x10001U),
      key_offset(is_signed(window.type)
                     ? kKeySignBit - (u64{window.down.window} * window.across.window * sign_bit_of(window.type))
                     : 0),
      halo(epilogue == Epilogue::local_maxima ? 1 : 0) {
  least_sum = level.reachable
                  ? static_cast<u32>(std::min<u64>(std::max(level.least_key, key_offset) - key_offset, UINT32_MAX))
                  : UINT32_MAX;
  const auto chunks = static_cast<u32>(ceil_div(window.across.sums, kChunk));
  tile_chunks = even_part(chunks, kMostTileChunks);
  overhang = window.across.window > kChunk + 1 ? 2 : 1;
  if (halo == 0 && tile_chunks * kChunk == window.across.length) overhang = 0;
  tile_rows =
      even_part(window.down.sums, (kMostStagedChunks / staged_chunks()) - (window.down.window - 1) - (2 * halo));
  tiles_across = static_cast<u32>(ceil_div(chunks, tile_chunks));
  tiles_per_frame = tiles_across * static_cast<u32>(ceil_div(window.down.sums, tile_rows));
}

u64 TileSearch::scratch_bytes(u64 frames) const {
  return padded(sizeof(GridTally) + (frames * sizeof(FrameTally)));
}

void dismiss_resident(Mailbox& mailbox) {
  if (std::atomic_ref(mailbox.occupied).exchange(0) != 0) TileOrder::last_in(mailbox).leave_after().post(mailbox);
}

}  // namespace sluice
