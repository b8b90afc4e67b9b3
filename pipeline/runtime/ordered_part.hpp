#pragma once

#include "sluice/pipeline/runtime/label_history.hpp"
#include "sluice/pipeline/runtime/outbox.hpp"
#include "sluice/pipeline/runtime/parallel_part.hpp"

namespace sluice {

// Feeds a detector's ordered part with its pieces, and its candidates to the outbox.
class OrderedPart final : Emitter {
 public:
  OrderedPart(const Plan& plan, const PlannedStage& stage, const LabelHistory& labels, Outbox& outbox)
      : stage_(stage),
        labels_(labels),
        outbox_(outbox),
        input_stride_(plan.edges[stage.input].stride),
        lookahead_(plan.lookahead_of(stage)),
        published_(plan.catalog[stage.number].published),
        unpublished_fields_(plan.catalog[stage.number].fields.size()) {
    stage.detector->begin();
  }

  [[nodiscard]] u64 candidates() const { return candidates_; }

  // With `break_frame`, that is every candidate's decision frame, until the next call.
  void join(ParallelPart& parallel, u64 lane_number, std::optional<u64> break_frame) {
    break_frame_ = break_frame;
    for (const ParallelPart::Share& share : parallel.shares(lane_number)) {
      for (PageEnd page = parallel.first_page(share);; page = parallel.next_page(share, page.resume_at)) {
        stage_.detector->join(share.window, {share.pieces(), page.pieces * stage_.needs.piece_bytes}, *this);
        if (!page.more) break;
      }
      stage_.detector->settle(share.window, *this);
    }
  }

  void interrupt(const Break& cause) { stage_.detector->interrupt(cause, *this); }

 private:
  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override {
    ++candidates_;
    if (!published_) return unpublished_fields_.data();
    // Filled in place: this runs tens of millions of times a second, and a copy would double its cost.
    const auto [candidate, fields] = outbox_.add(unpublished_fields_.size());
    candidate.decision_frame = break_frame_.value_or((settled_at * input_stride_) + lookahead_);
    candidate.frame = frame;
    candidate.cell = cell;
    candidate.stage = stage_.number;
    candidate.rank = rank;
    candidate.label = label;
    return fields;
  }

  [[nodiscard]] const FrameLabel& label_of(u64 frame) const override { return labels_.of(frame * input_stride_); }

  const PlannedStage& stage_;
  const LabelHistory& labels_;
  Outbox& outbox_;
  u64 input_stride_;
  u64 lookahead_;
  bool published_;
  std::vector<Number> unpublished_fields_;
  std::optional<u64> break_frame_;
  u64 candidates_ = 0;
};

}  // namespace sluice
