// The steps of grouping a block, for both devices. Each is done for all hits before the next begins: on a GPU by a
// thread for each hit, and on the CPU by one thread, which needs no atomic operations.
#pragma once

#include <utility>

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/base/split_mix.hpp"
#include "sluice/kernels/group/block_groups.hpp"
#include "sluice/kernels/threshold/stretch.hpp"

namespace sluice {

enum class GroupStep : std::uint8_t { load, paint, link, gather, locate, weigh, write };

// `Words` has the operations on memory that several hits share.
template <class Words>
class GroupSteps {
 public:
  SLUICE_HOST_DEVICE explicit GroupSteps(const BlockGrouping& job)
      : job_(job), scratch_(job.scratch), count_(scratch_.end->more ? 0 : static_cast<u32>(scratch_.end->pieces)) {}

  [[nodiscard]] SLUICE_HOST_DEVICE u32 count() const { return count_; }

  template <GroupStep Step>
  SLUICE_HOST_DEVICE void take(u32 hit) const {
    if constexpr (Step == GroupStep::load) load(hit);
    if constexpr (Step == GroupStep::paint) paint(hit);
    if constexpr (Step == GroupStep::link) link(hit);
    if constexpr (Step == GroupStep::gather) gather(hit);
    if constexpr (Step == GroupStep::locate) locate(hit);
    if constexpr (Step == GroupStep::weigh) weigh(hit);
    if constexpr (Step == GroupStep::write) write(hit);
  }

  // Once the places have been summed.
  SLUICE_HOST_DEVICE void end_page() const {
    if (!fits_page()) {
      *job_.page.end = {.pieces = 0, .resume_at = kResumeUngrouped, .more = true};
      return;
    }
    const Counts all = counts_before(count_);
    GroupedPage start{.mark = {}, .groups = all.groups, .hits_taken = all.taken, .unused = {}};
    for (u64& word : start.mark) word = kUnbounded;
    Words::copy(&start, job_.page.pieces, sizeof start);
    *job_.page.end = {.pieces = offset_of(all.groups, all.left) / job_.block.piece_bytes};
  }

 private:
  using Hit = GroupScratch::Hit;
  using Root = GroupScratch::Root;

  // Of pieces that are left to the CPU, of summaries, and of hits that are taken into groups. One word holds all three.
  struct Counts {
    u64 left;
    u64 groups;
    u64 taken;
  };

  static constexpr u64 kBits = GroupScratch::kCountBits;
  static constexpr u64 kNoChannel = kUnbounded;

  SLUICE_HOST_DEVICE void load(u32 index) const {
    const BlockHits& block = job_.block;
    const std::byte* piece = scratch_.pieces + (index * block.piece_bytes);
    Hit hit{};
    u64 peak = 0;
    if (block.kind == HitKind::located_sample) {
      const auto& sample = *reinterpret_cast<const LocatedSample*>(piece);
      peak = sample.element;
      hit.weight = block.value_of(sample.key);
      hit.key = sample.key;
      hit.first = static_cast<u32>(block.cells.quotient(peak));
      hit.end = hit.first + 1;
      hit.is_whole = true;
    } else {
      const Stretch stretch = block.kind == HitKind::stretch ? *reinterpret_cast<const Stretch*>(piece)
                                                             : reinterpret_cast<const PackedStretch*>(piece)->unpacked(
                                                                   block.type, block.cells.value());
      const auto first = static_cast<u32>(block.cells.quotient(stretch.element));
      peak = stretch.element + (stretch.peak_offset * block.cells.value());
      hit.weight = stretch.sum_from_opening;
      hit.key = stretch.peak_key;
      hit.is_whole = stretch.is_whole_run != 0;
      hit.first = first + (hit.is_whole ? stretch.opening_offset : 0);
      hit.end = first + stretch.length;
      if (hit.is_whole && hit.end - hit.first < block.min_width) hit.end = hit.first;
    }
    hit.parent = index;
    hit.frame = static_cast<u32>(block.cells.quotient(peak));
    hit.cell = static_cast<u32>(peak - (hit.frame * block.cells.value()));
    hit.site = job_.rule.links.site_of(job_.rule.links.place_of(hit.cell));
    scratch_.hits[index] = hit;
    scratch_.roots[index] = {0, kUnbounded, 0, kUnbounded, 0, 0, 0, 0};
    for (u64 slot = 0; slot < GroupScratch::kChannelSlotsPerHit; ++slot)
      scratch_.channel_set[(slot * count_) + index] = kNoChannel;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32& pixel_at(u64 frame, u32 site) const {
    return scratch_.image[(frame * job_.rule.links.sites) + site];
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool covers(u32 index, u64 frame, u32 site) const {
    if (index >= count_) return false;
    const Hit& hit = scratch_.hits[index];
    return hit.site == site && frame >= hit.first && frame < hit.end;
  }

  // Hits that share a pixel are linked here, so whichever is left in it stands for them all.
  SLUICE_HOST_DEVICE void paint(u32 index) const {
    const Hit& hit = scratch_.hits[index];
    for (u32 frame = hit.first; frame < hit.end; ++frame) {
      const u32 other = Words::exchange(&pixel_at(frame, hit.site), index);
      if (other != index && covers(other, frame, hit.site)) unite(index, other);
    }
  }

  // Of two linked hits, the one that starts later looks back for the other. The latest hit at a site is enough, since
  // any earlier one in reach is linked to that.
  SLUICE_HOST_DEVICE void link(u32 index) const {
    const Hit& hit = scratch_.hits[index];
    if (hit.first == hit.end) return;
    const Links& links = job_.rule.links;
    links.for_each_neighbour(links.place_of(hit.cell), [&](u32 site, u64 frames) {
      for (u64 back = site == hit.site ? 1 : 0; back <= std::min<u64>(frames, hit.first); ++back) {
        const u32 other = pixel_at(hit.first - back, site);
        if (covers(other, hit.first - back, site)) return unite(index, other);
      }
    });
  }

  // It halves the path. Parents only ever fall, so threads that do that at once cannot undo each other's work.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 root_of(u64 index) const {
    for (;;) {
      const u64 parent = Words::peek(&scratch_.hits[index].parent);
      const u64 next = Words::peek(&scratch_.hits[parent].parent);
      if (next == parent) return parent;
      Words::lower(&scratch_.hits[index].parent, next);
      index = next;
    }
  }

  SLUICE_HOST_DEVICE void unite(u64 a, u64 b) const {
    for (;;) {
      a = root_of(a);
      b = root_of(b);
      const u64 later = std::max(a, b);
      if (a == b || Words::replace(&scratch_.hits[later].parent, later, std::min(a, b)) == later) return;
    }
  }

  // From here on, a hit's parent is its root.
  SLUICE_HOST_DEVICE void gather(u32 index) const {
    Hit& hit = scratch_.hits[index];
    if (hit.first == hit.end) return;
    const u64 root_index = root_of(index);
    Words::lower(&hit.parent, root_index);
    Root& root = scratch_.roots[root_index];
    Words::raise(&root.key, hit.key);
    Words::lower(&root.first, hit.first);
    Words::raise(&root.end, hit.end);
    Words::add(&root.size, 1);
    if (job_.rule.real_weights) Words::raise(&root.largest_weight, magnitude_bits(hit.weight));
    if (!hit.is_whole) Words::raise(&root.has_stretch, 1);
    if (root_index == index) scratch_.totals[index] = {};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool is_complete(const Root& root) const {
    const u64 reach = job_.rule.links.frames;
    return root.has_stretch == 0 && root.first >= reach && root.end + reach <= job_.block.frames &&
           root.end - root.first <= job_.rule.max_length && root.largest_weight < kLeastInfiniteBits;
  }

  SLUICE_HOST_DEVICE void locate(u32 index) const {
    const Hit& hit = scratch_.hits[index];
    Root& root = scratch_.roots[hit.parent];
    if (hit.first == hit.end || !is_complete(root) || !job_.rule.accepts(root.size, root.size)) return;
    if (hit.key == root.key) Words::lower(&root.peak, (hit.frame * job_.block.cells.value()) + hit.cell);
    if (is_new((hit.parent << 32U) | job_.rule.channels.channel_of(hit.cell))) Words::add(&root.channels, 1);
  }

  // Adds an entry to the set of channels.
  [[nodiscard]] SLUICE_HOST_DEVICE bool is_new(u64 entry) const {
    const u64 slots = count_ * GroupScratch::kChannelSlotsPerHit;
    for (u64 slot = ((split_mix(entry) >> 32U) * slots) >> 32U;; slot = slot + 1 == slots ? 0 : slot + 1) {
      const u64 found = Words::replace(&scratch_.channel_set[slot], kNoChannel, entry);
      if (found == kNoChannel || found == entry) return found == kNoChannel;
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE GroupScales scales_of(const Root& root) const {
    const WideDivisor& cells = job_.block.cells;
    return {job_.rule, root.largest_weight, job_.block.first_frame + cells.quotient(root.peak),
            static_cast<u32>(cells.remainder(root.peak))};
  }

  SLUICE_HOST_DEVICE void weigh(u32 index) const {
    const Hit& hit = scratch_.hits[index];
    const Root& root = scratch_.roots[hit.parent];
    u64& counts = scratch_.places[index];
    if (hit.first == hit.end || !is_complete(root)) {
      counts = hit.first == hit.end ? 0 : 1;
      return;
    }
    counts = u64{1} << (2 * kBits);
    if (!job_.rule.accepts(root.size, root.channels)) return;
    if (hit.parent == index) counts += u64{1} << kBits;
    scales_of(root).weigh(hit.weight, job_.block.first_frame + hit.frame, hit.cell, scratch_.totals[hit.parent],
                          [](u128& total, u128 amount) { Words::add(&total, amount); });
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Counts counts_before(u32 index) const {
    constexpr u64 kMask = (u64{1} << kBits) - 1;
    const u64 word = scratch_.places[index];
    return {word & kMask, (word >> kBits) & kMask, word >> (2 * kBits)};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 offset_of(u64 groups, u64 pieces) const {
    return sizeof(GroupedPage) + (groups * sizeof(GroupSummary)) + (pieces * job_.block.piece_bytes);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool fits_page() const {
    const Counts all = counts_before(count_);
    return !scratch_.end->more && offset_of(all.groups, all.left) <= job_.page.capacity * job_.block.piece_bytes;
  }

  SLUICE_HOST_DEVICE void write(u32 index) const {
    if (!fits_page()) return;
    const BlockHits& block = job_.block;
    const Counts before = counts_before(index);
    const Counts after = counts_before(index + 1);
    if (after.left != before.left) {
      Words::copy(scratch_.pieces + (index * block.piece_bytes),
                  job_.page.pieces + offset_of(counts_before(count_).groups, before.left), block.piece_bytes);
    }
    if (after.groups == before.groups) return;
    const Root& root = scratch_.roots[index];
    GroupSummary summary{.value = block.value_of(root.key),
                         .sum = {},
                         .frame = block.first_frame + block.cells.quotient(root.peak),
                         .first = block.first_frame + root.first,
                         .last = block.first_frame + root.end - 1,
                         .cell = static_cast<u32>(block.cells.remainder(root.peak)),
                         .size = static_cast<u32>(root.size),
                         .channels = root.channels,
                         .centroid = {}};
    scales_of(root).read_off(scratch_.totals[index], summary);
    Words::copy(&summary, job_.page.pieces + offset_of(before.groups, 0), sizeof summary);
  }

  const BlockGrouping& job_;
  const GroupScratch& scratch_;
  u32 count_;
};

}  // namespace sluice
