#include "sluice/stages/detectors/block_grouper.hpp"

namespace sluice {
namespace {

// A CPU gains only where most groups are complete, since the others are linked twice.
constexpr u64 kLeastReachesOnCpu = 16;

}  // namespace

void BlockGrouper::consider(Grouper& grouper, bool may_hold, const BlockHits& hits, u64 longest_hit) {
  const GroupRule* rule = grouper.rule_for_blocks();
  if (rule == nullptr || longest_hit > rule->max_length) return;
  reach_ = rule->links.frames + longest_hit - 1;
  hits_ = hits;
  if (may_hold || reach_ == 0) grouper_ = &grouper;
}

void BlockGrouper::prepare(Form form, u64 most_frames, Needs& needs) {
  const u64 cells = hits_.cells.value();
  const bool pays = form != Form::cpu || most_frames >= kLeastReachesOnCpu * reach_;
  most_frames_ = grouper_ != nullptr && pays && most_frames * cells <= UINT32_MAX ? most_frames : 0;
  if (most_frames_ == 0) return;
  hits_.piece_bytes = needs.piece_bytes;
  Carver memory;
  [[maybe_unused]] const GroupScratch scratch(memory, grouper_->rule_for_blocks()->links, hits_.piece_bytes,
                                              most_frames, cells);
  scratch_offset_ = padded(needs.scratch_bytes);
  needs.scratch_bytes = scratch_offset_ + memory.used();
  const std::span<const u32> pairs = grouper_->pair_table();
  constants_.assign(needs.constants.begin(), needs.constants.end());
  pairs_ = ConstantTable(std::vector(pairs.begin(), pairs.end()), constants_);
  needs.constants = constants_;
}

bool BlockGrouper::suits(const Work& work) const {
  const Window& window = work.window;
  if (most_frames_ == 0 || window.first != window.begin) return false;
  return work.queue.on_gpu() || window.end - window.begin >= kLeastReachesOnCpu * reach_;
}

BlockGrouping BlockGrouper::job_for(const Work& work, const Page& page, u64 min_width) const {
  GroupRule rule = *grouper_->rule_for_blocks();
  if (rule.links.pairs != nullptr) rule.links.pairs = pairs_.in(work.constants);
  BlockHits block = hits_;
  block.min_width = min_width;
  block.first_frame = work.window.begin;
  block.frames = work.window.end - work.window.begin;
  Carver memory(work.scratch + scratch_offset_);
  return {rule, block, GroupScratch(memory, rule.links, block.piece_bytes, most_frames_, block.cells.value()), page};
}

std::span<std::byte> BlockGrouper::take_groups(std::span<std::byte> pieces, Emitter& out) const {
  const GroupedPage* page = GroupedPage::at_start_of(pieces);
  if (page == nullptr) return pieces;
  if (grouper_ == nullptr || page->groups >= pieces.size() / sizeof(GroupSummary))
    throw std::runtime_error("its hits were grouped for another pipeline, or under another 'run.fuse'");
  for (const GroupSummary& group : page->summaries()) grouper_->take_group(group, out.label_of(group.frame));
  out.count(page->hits_taken);
  return pieces.subspan(page->bytes_before_pieces());
}

}  // namespace sluice
