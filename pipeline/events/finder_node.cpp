#include "sluice/pipeline/events/finder_node.hpp"

namespace sluice {

FinderNode::FinderNode(const NodeContext& context, const PlannedStage& stage)
    : CandidateNode(context, stage), gaps_(context.plan.run.on_gap == OnGap::mask ? &context.gaps : nullptr) {
  if (gaps_ != nullptr || stage.locator) look_at_candidates();
}

FrameRange FinderNode::frames_behind(const Candidate& candidate, std::span<const Number> fields) const {
  const u64 half_width = schema().width_of(fields) / 2;
  return {saturating_sub(candidate.frame, half_width),
          candidate.frame + half_width + schema().sweep_of(candidate.cell) + 1};
}

void FinderNode::complete(Candidate& candidate, std::span<Number> fields) {
  if (stage().locator) fields.back().integer = input().column->values.at(candidate.label.column);
  if (gaps_ == nullptr) return;
  const auto [first, end] = frames_behind(candidate, fields);
  const u64 source_first = saturating_sub(first * input().stride, input().made_from.history);
  const u64 source_last = ((end - 1) * input().stride) + input().made_from.lookahead;
  // Gaps past the decision frame may be known or not, depending on the block size.
  if (gaps_->touch(source_first, std::min(source_last, candidate.decision_frame))) candidate.label.near_gap = true;
}

void FinderNode::add_own_blind_spots(const KernelResults& results, bool /*has_losses*/) {
  for (const FrameRange& frames : results.nan_frames) add_blind(frames);
}

void DetectorNode::work(const Lane& /*lane*/, const KernelResults& results) {
  Detector& detector = *stage().detector;
  for (const WindowResults& found : results.windows) {
    Window window = found.window;
    for (PiecePage page = found.page;; page = page.next()) {
      window.column = page.column;
      detector.join(window, page.pieces, *this);
      if (!page.next) break;
    }
    detector.settle(window, *this);
    searched(window.begin, window.end);
  }
}

[[gnu::flatten]] Number* DetectorNode::emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) {
  const u64 decision_frame = is_at_break() ? decision_frame_of(settled_at) : source_frame_for(settled_at);
  return add(decision_frame, frame, cell, settled_at, rank, label);
}

}  // namespace sluice
