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
        published_(plan.catalog[stage.number].published) {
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
  void emit(const Finding& finding, std::span<const Number> fields) override {
    ++candidates_;
    if (!published_) return;
    const u64 decision_frame = break_frame_.value_or((finding.settled_at * input_stride_) + lookahead_);
    outbox_.add({decision_frame, finding.frame, finding.cell, stage_.number, finding.rank, finding.label}, fields);
  }

  [[nodiscard]] FrameLabel label_of(u64 frame) const override { return labels_.of(frame * input_stride_); }

  const PlannedStage& stage_;
  const LabelHistory& labels_;
  Outbox& outbox_;
  u64 input_stride_;
  u64 lookahead_;
  bool published_;
  std::optional<u64> break_frame_;
  u64 candidates_ = 0;
};

}  // namespace sluice
