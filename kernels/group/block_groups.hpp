// Groups the hits of one block on the device that found them.
//
// A group that lies well inside the block is complete, and leaves the device as one summary, or not at all if it is too
// small. The hits of any other leave as they are, for the CPU to link with those of other blocks.
#pragma once

#include <span>

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/group/summary.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

enum class HitKind : std::uint8_t { located_sample, packed_stretch, stretch };

// The pieces that a detector has selected from one block.
struct BlockHits {
  HitKind kind{};
  SampleType type{};
  bool is_signed = false;
  u64 flips = 0;  // the bits in which an oriented sample's key differs from the sample's own
  WideDivisor cells;
  u64 piece_bytes = 0;
  u64 min_width = 1;  // shorter runs are no hits
  u64 first_frame = 0;
  u64 frames = 0;

  BlockHits() = default;
  BlockHits(HitKind own_kind, SampleType own_type, Polarity polarity, u64 frame_cells)
      : kind(own_kind), type(own_type), is_signed(sluice::is_signed(type)), cells(frame_cells) {
    if (polarity == Polarity::negative) flips = kUnbounded >> (is_signed ? 0 : 64 - (8 * size_of(type)));
  }

  // The same as sample_of(), which a GPU cannot run.
  [[nodiscard]] SLUICE_HOST_DEVICE Number value_of(u64 key) const {
    if (is_float(type)) return number(from_key<double>(key ^ flips) + 0.0);
    return is_signed ? number(from_key<i64>(key ^ flips)) : number(key ^ flips);
  }
};

// A page of grouped hits has this, then the summaries, then the remaining pieces in their order.
struct GroupedPage {
  std::array<u64, 8> mark;  // all bits set, as in no piece
  u64 groups;
  u64 hits_taken;  // into groups, reported or not
  std::array<u64, 6> unused;

  // Null for a page of plain pieces.
  static const GroupedPage* at_start_of(std::span<const std::byte> pieces) {
    const auto* page = reinterpret_cast<const GroupedPage*>(pieces.data());
    const auto is_set = [](u64 word) { return word == kUnbounded; };
    return pieces.size() >= sizeof(GroupedPage) && std::ranges::all_of(page->mark, is_set) ? page : nullptr;
  }
  [[nodiscard]] std::span<const GroupSummary> summaries() const {
    return {reinterpret_cast<const GroupSummary*>(this + 1), groups};
  }
  [[nodiscard]] u64 bytes_before_pieces() const { return sizeof(GroupedPage) + (groups * sizeof(GroupSummary)); }
};

static_assert(sizeof(GroupedPage) == 128 && sizeof(GroupSummary) == 128, "each is a whole number of any pieces");

// Where a page resumes if the hits or their groups did not fit. The detector must then select plain pieces.
inline constexpr u64 kResumeUngrouped = kUnbounded;

struct GroupScratch {
  static constexpr u64 kCountBits = 21;
  static constexpr u64 kChannelSlotsPerHit = 2;

  // Frames count from the block's first.
  struct Hit {
    Number weight;
    u64 key;
    u64 parent;  // a hit of its group that is not later in the list
    u32 first;
    u32 end;  // the same as `first`, if the piece is no hit
    u32 frame;
    u32 cell;
    u32 site;
    bool is_whole;  // or else it is a stretch that the CPU has yet to join
  };

  // What is gathered at the first hit of each group.
  struct Root {
    u64 key;
    u64 peak;  // its element
    u64 largest_weight;
    u64 first;
    u64 end;
    u64 size;
    u64 channels;
    u64 has_stretch;
  };

  u64 capacity;  // in hits
  std::byte* pieces;
  PageEnd* end;
  Hit* hits;
  Root* roots;
  GroupTotals* totals;
  u64* channel_set;  // a hash table of the pairs of a group and one of its channels
  u64* places;       // three counts for each hit, then their sums over the hits before it
  // For each frame and site, a hit that covers it. It is never cleared, so an entry must be checked against its hit.
  u32* image;

  GroupScratch(Carver& memory, const Links& links, u64 piece_bytes, u64 most_frames, u64 cells)
      : capacity(std::clamp<u64>(most_frames * cells / 16, 1024, (u64{1} << kCountBits) - 1)),
        pieces(memory.take<std::byte>(capacity * piece_bytes)),
        end(memory.take<PageEnd>(1)),
        hits(memory.take<Hit>(capacity)),
        roots(memory.take<Root>(capacity)),
        totals(memory.take<GroupTotals>(capacity)),
        channel_set(memory.take<u64>(capacity * kChannelSlotsPerHit)),
        places(memory.take<u64>(select_scratch_bytes(capacity * kItemsPerWarp) / sizeof(u64))),
        image(memory.take<u32>(most_frames * links.sites)) {}

  // For the detector to select into.
  [[nodiscard]] Page page() const { return {pieces, capacity, end}; }
};

struct BlockGrouping {
  GroupRule rule;
  BlockHits block;
  GroupScratch scratch;
  Page page;
};

void group_block_on_cpu(const BlockGrouping& job);
void group_block_on_gpu(const Queue& queue, const BlockGrouping& job);

inline void group_block(const Queue& queue, const BlockGrouping& job) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return group_block_on_gpu(queue, job);
  }
  group_block_on_cpu(job);
}

}  // namespace sluice
