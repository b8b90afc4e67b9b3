// The collector's node for a stage that the ranks run on inputs of their own. It brings their merged candidates.
#pragma once

#include <map>

#include "sluice/pipeline/events/candidate_node.hpp"
#include "sluice/tools/farm/merger.hpp"

namespace sluice::farm {

// What the ranks decided in the lane that is being retired.
struct RelayedLane {
  Merger::Decided decided;
  u64 segment_first = 0;  // a source frame
};

class RelayNode final : public CandidateNode {
 public:
  RelayNode(const NodeContext& context, const PlannedStage& stage, const RelayedLane& lane,
            const Beginnings& beginnings)
      : CandidateNode(context, stage), lane_(lane), beginnings_(beginnings), label_frames_(context.plan.label_frames) {}

  [[nodiscard]] bool runs_here() const override { return false; }

 private:
  void work(const Lane& lane, const KernelResults& /*results*/) override {
    const CandidateBatch& batch = lane_.decided.by_stage[number()];
    for (const Candidate& candidate : batch.candidates)
      relay(candidate, std::span(batch.fields).subspan(candidate.first_field, schema().fields.size()));
    held_from_ = lane_.decided.held_from[number()];
    if (!has_readers()) return;
    const u64 first = ceil_div(lane_.segment_first, schema().stride);
    const u64 end = is_at_break() ? ceil_div(lane.source_end, schema().stride) : first_due_from(lane.source_end);
    searched(first, end);
    labels_.erase(labels_.begin(), labels_.lower_bound(saturating_sub(lane_.segment_first, label_frames_)));
  }

  void relay(const Candidate& candidate, std::span<const Number> fields) {
    if (!has_readers()) return add(candidate, fields, 0);
    if (label_frames_ != 0 && schema().stride == 1) labels_[candidate.frame] = candidate.label;
    pass_on_hold(beginnings_.of(candidate, fields.data()), candidate.decision_frame);
    add(candidate, fields, first_due_from(candidate.decision_frame));
  }

  void end_segment(const Break& cause, u64 /*source_end*/) override {
    if (cause.kind == Break::Kind::restart) labels_.clear();
  }
  [[nodiscard]] u64 decided_at(u64 settled_at) const override { return due(settled_at); }
  [[nodiscard]] u64 own_held_from() const override { return held_from_; }
  [[nodiscard]] const FrameLabel& brought_label_of(u64 frame) const override {
    const auto found = labels_.find(frame);
    return found != labels_.end() ? found->second : kNoLabel;
  }

  const RelayedLane& lane_;
  const Beginnings& beginnings_;
  u64 label_frames_;
  u64 held_from_ = kUnbounded;
  std::map<u64, FrameLabel> labels_;  // of its recent candidates, by source frame
};

}  // namespace sluice::farm
