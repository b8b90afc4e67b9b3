#pragma once

#include "sluice/pipeline/events/blind_spots.hpp"
#include "sluice/pipeline/events/horizon.hpp"
#include "sluice/pipeline/events/label_history.hpp"
#include "sluice/pipeline/events/masked_gaps.hpp"
#include "sluice/pipeline/events/outbox.hpp"
#include "sluice/pipeline/holds.hpp"
#include "sluice/pipeline/problems.hpp"
#include "sluice/pipeline/spans/span_cutter.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

// Runs a detector's ordered part or a sifter, and passes its candidates to the outbox and the sifters that read them.
class CandidateNode final : Emitter {
 public:
  // `detector` is Plan::detector_of() the stage.
  CandidateNode(const Plan& plan, const PlannedStage& stage, const PlannedStage& detector, const LabelHistory& labels,
                const MaskedGaps& gaps, Outbox& outbox);

  [[nodiscard]] u64 candidates() const { return candidates_.get(); }
  // Gives a sifter's part those whose candidates it reads. Parts are given theirs in the order of the plan.
  void read_from(std::vector<CandidateNode*> feeders);
  // For a SpanSearch.
  void search_with(SpanCutter& spans) { spans_ = &spans; }
  [[nodiscard]] SpanCutter* spans() const { return spans_; }
  // See StageBackend.
  [[nodiscard]] u64 held_since() const {
    const u64 frame = held_from();
    return frame == kUnbounded ? frame : due(frame);
  }

  // Of the source's numbering, before the lanes to come.
  void set_restarts(u64 restarts) { restarts_ = restarts; }
  // With a frame, that is the decision frame of every candidate in this lane.
  void begin_lane(std::optional<u64> break_frame) {
    break_frame_ = break_frame;
    held_from_.reset();
    if (searched_end_ == 0) segment_ = {};
  }
  // With the source frames that the lane has shown to be lost, and whether it ends a segment at a gap.
  void end_lane(std::span<const Blindness> lost, bool at_gap);

  // For a detector: each window's pages of pieces, and then the window.
  void join(const Window& window, std::span<std::byte> pieces) { stage_.detector->join(window, pieces, *this); }
  void settle(const Window& window);

  // For a relayed stage: each candidate that these source frames decide, which was pending from `held_from` on.
  void relay(const Candidate& candidate, std::span<const Number> fields, u64 held_from);
  // Then the frames, and the first that is held for a candidate still to come.
  void relay_frames(u64 source_first, u64 source_end, u64 held_from);

  // For a sifter. `block` is null for a lane that has none.
  void sift(const Block* block, u64 source_end);
  void interrupt(const Break& cause, u64 source_end);
  void keep(Archive& state);
  // At the end of the run.
  void warn_of_omissions();

 private:
  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override;
  [[nodiscard]] const FrameLabel& label_of(u64 frame) const override;

  [[nodiscard]] u64 decision_frame_of(u64 settled_at) const;
  [[nodiscard]] u64 usual_decision_frame_of(u64 settled_at) const;
  [[nodiscard]] bool is_near_gap(const Candidate& candidate) const;
  [[nodiscard]] const FrameLabel& relayed_label_of(u64 frame) const;
  void pass_on_held();
  void take(const CandidateNode& feeder, const Candidate& candidate, std::span<const Number> fields, u64 settled_at);

  // These serve the combiners downstream. See Horizon and ordered_waits.cpp.
  void trace_inputs();
  void serve_combiner();
  [[nodiscard]] u64 own_frame_of(const CandidateNode& feeder, u64 frame) const;
  [[nodiscard]] u64 earliest_that_waits_for(u64 frame) const;
  [[nodiscard]] u64 last_awaited_by(u64 frame) const;
  [[nodiscard]] bool is_steady() const;
  [[nodiscard]] u64 due(u64 frame) const;
  [[nodiscard]] u64 inputs_due(u64 frame) const;
  [[nodiscard]] u64 ask_feeders_for(u64 frame) const;
  [[nodiscard]] u64 first_due_from(u64 source_frame) const;
  [[nodiscard]] FrameRange inputs_searched() const;
  [[nodiscard]] u64 held_from() const;
  void pass_on_hold(u64 from, u64 decision_frame);
  void hold_readers(u64 from, u64 decision_frame);
  void note_blind_inputs();
  void find_blind_spots(std::span<const Blindness> lost, bool at_gap);

  const PlannedStage& stage_;
  const PlannedEdge& input_;
  const Schema& schema_;
  const LabelHistory& labels_;
  const MaskedGaps& gaps_;
  Outbox& outbox_;
  u64 lookahead_;
  std::vector<Reach> reaches_;  // from this stage back to the source, if any of them works in batches
  bool marks_gaps_;
  std::vector<CandidateNode*> feeders_;
  const CandidateNode* clock_ = nullptr;
  std::vector<CandidateNode*> readers_;
  SpanCutter* spans_ = nullptr;
  HoldsCandidates* holder_;         // the stage, if it is one
  std::optional<Horizon> horizon_;  // a combiner's
  ProblemField problem_;

  // A stage sets a candidate's fields after emit(), so one that must be looked at is held until the next.
  bool holds_candidates_;
  u64 held_span_first_ = 0;
  std::optional<Candidate> held_;
  u64 held_settled_at_ = 0;
  std::vector<Number> held_fields_;

  u64 restarts_ = 0;
  std::optional<u64> break_frame_;
  u64 searched_end_ = 0;
  FrameRange segment_;  // what a detector has searched of it, kept past its break for the stages downstream
  Counter candidates_;
  u64 failed_trials_ = 0;
  std::string last_problem_;

  // For the combiners downstream.
  bool serves_combiner_ = false;
  std::vector<CandidateNode*> upstream_;    // all that it depends on, the latest in the plan first
  std::vector<CandidateNode*> downstream_;  // all that depend on it here, the earliest first
  std::optional<u64> steady_lag_;           // inputs_due(0), if its inputs are steady
  FrameRange searched_;                     // the source frames of this segment that all its detectors have searched
  BlindSpots blind_spots_;
  mutable std::optional<u64> held_from_;  // in this lane, once asked for
  mutable u64 latest_asked_ = 0;          // during a reader's inputs_due()
  u64 earliest_told_ = kUnbounded;        // during a feeder's pass_on_hold()

  // A relayed stage's.
  u64 relayed_hold_ = kUnbounded;
  u64 label_frames_;
  std::map<u64, FrameLabel> relayed_labels_;  // of its recent candidates, by source frame
};

}  // namespace sluice
