// A stage in the ordered half of the engine. This base class numbers its candidates' decision frames, and passes them
// to the outbox and to the stages that read them. Each kind of stage has a subclass.
#pragma once

#include "sluice/pipeline/events/blind_spots.hpp"
#include "sluice/pipeline/events/label_history.hpp"
#include "sluice/pipeline/events/lane.hpp"
#include "sluice/pipeline/events/masked_gaps.hpp"
#include "sluice/pipeline/events/outbox.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

class Grouper;

// What the nodes of a run share.
struct NodeContext {
  const Plan& plan;
  const LabelHistory& labels;
  const MaskedGaps& gaps;
  Outbox& outbox;
};

class CandidateNode : protected Emitter {
 public:
  // Gives it the nodes whose candidates its stage reads. Nodes are connected in the order of the plan.
  void read_from(std::vector<CandidateNode*> feeders);

  // `lost` holds the source frames that the lane has shown to be lost.
  void retire(const Lane& lane, const KernelResults& results, std::span<const Blindness> lost);
  void interrupt(const Break& cause, u64 source_end);
  // Sets how often the source's numbering has restarted before the lanes to come.
  void set_restarts(u64 restarts) { restarts_ = restarts; }
  void keep(Archive& state);
  // Called at the end of the run.
  virtual void warn_of_omissions() {}

  // False if the stage runs in other processes, and this node only brings its candidates.
  [[nodiscard]] bool runs_here() const { return !stage_.is_relayed; }
  // The source frames whose spans a stop has kept it from searching in full.
  [[nodiscard]] virtual u64 frames_cut_short() const { return 0; }
  // The source frame at which the earliest of its frames that may yet get a candidate was due, or kUnbounded.
  [[nodiscard]] u64 held_since() const;
  [[nodiscard]] u64 candidates() const { return candidates_.get(); }

  // What its readers ask, once it has retired the lane.
  [[nodiscard]] u32 number() const { return stage_.number; }
  [[nodiscard]] u64 searched_end() const { return searched_end_; }
  [[nodiscard]] const std::vector<Blindness>& blind_spots() const { return blind_spots_.list(); }
  // The earliest frame that may yet get a candidate, or kUnbounded.
  [[nodiscard]] u64 held_from() const;
  [[nodiscard]] u64 decision_frame_of(u64 settled_at) const {
    return break_frame_ ? *break_frame_ : decided_at(settled_at);
  }

 protected:
  CandidateNode(const NodeContext& context, const PlannedStage& stage);

  // Emits what the lane settles, and says how far the stage has searched.
  virtual void work(const Lane& lane, const KernelResults& results) = 0;
  virtual void end_segment(const Break& cause, u64 /*source_end*/) { stage_.emitting->interrupt(cause, *this); }
  // Saves or loads what the subclass adds to the stage's own state.
  virtual void keep_own(Archive& /*state*/) {}
  // The decision frame of what is settled at this frame, away from a break.
  [[nodiscard]] virtual u64 decided_at(u64 settled_at) const { return source_frame_for(settled_at); }
  // Adds to a candidate once the stage has set its fields. It is called only after look_at_candidates().
  virtual void complete(Candidate& /*candidate*/, std::span<Number> /*fields*/) {}
  // A feeder has emitted a candidate.
  virtual void take(const CandidateNode& /*feeder*/, const Candidate& /*candidate*/, std::span<const Number> /*fields*/,
                    u64 /*settled_at*/) {}
  // A feeder held this node's frames from `from` on, until this decision frame.
  virtual void note_hold(const CandidateNode& /*feeder*/, u64 /*from*/, u64 /*decision_frame*/) {}
  // The part of held_from() that is not its feeders' doing.
  [[nodiscard]] virtual u64 own_held_from() const { return stage_.emitting->held_from(); }
  // Adds where it is blind in this lane for reasons of its own.
  virtual void add_own_blind_spots(const KernelResults& /*results*/, bool /*has_losses*/) {}
  // For a node that does not run here: the label that came with a candidate of this frame.
  [[nodiscard]] virtual const FrameLabel& relayed_label_of(u64 /*frame*/) const { return kNoLabel; }

  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override {
    return add(decision_frame_of(settled_at), frame, cell, settled_at, rank, label);
  }
  [[nodiscard]] const FrameLabel& label_of(u64 frame) const final;
  [[nodiscard]] bool is_read() const final { return schema_.published || has_readers(); }
  void count(u64 candidates) final { candidates_ += candidates; }
  [[nodiscard]] bool takes_many() const final {
    return !defers_candidates_ && !is_at_break() && stage_.detector != nullptr && runs_here();
  }
  void emit_many(std::span<const Place> places, std::span<const Number> fields) final;
  Number* add(u64 decision_frame, u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label);
  // Passes on a candidate that is complete already.
  void add(const Candidate& candidate, std::span<const Number> fields, u64 settled_at);
  void look_at_candidates() { defers_candidates_ = true; }
  // Notes that it has searched these frames of the present segment.
  void searched(u64 begin, u64 end);
  void set_searched_end(u64 end) { searched_end_ = end; }

  [[nodiscard]] const PlannedStage& stage() const { return stage_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  // The stream that its frames are those of.
  [[nodiscard]] const PlannedEdge& input() const { return input_; }
  [[nodiscard]] const std::vector<CandidateNode*>& feeders() const { return feeders_; }
  [[nodiscard]] bool has_readers() const { return !readers_.empty(); }
  [[nodiscard]] bool is_at_break() const { return break_frame_.has_value(); }
  // The source frame that lets its detector search this frame.
  [[nodiscard]] u64 source_frame_for(u64 frame) const {
    if (reaches_.empty()) return (frame * input_.stride) + lookahead_;
    for (const Reach& reach : reaches_) frame = reach.last_input_for(frame);
    return frame;
  }

  // Defined in candidate_waits.cpp, for the combiners downstream.
  [[nodiscard]] u64 own_frame_of(const CandidateNode& feeder, u64 frame) const;
  [[nodiscard]] u64 due(u64 frame) const;
  [[nodiscard]] u64 inputs_due(u64 frame) const;
  [[nodiscard]] u64 first_due_from(u64 source_frame) const;
  [[nodiscard]] FrameRange inputs_searched() const;
  void pass_on_hold(u64 from, u64 decision_frame);
  // For a grouper: the earliest frame that the stages which its candidates pass still hold, or kUnbounded.
  [[nodiscard]] u64 inputs_held_from() const;
  // It lacks these of its own frames, and is blind as far around them as it reads.
  void add_lacking(const FrameRange& frames, std::optional<u64> run = std::nullopt);
  // It is blind in exactly these of its own frames.
  void add_blind(const FrameRange& frames, std::optional<u64> run = std::nullopt);

 private:
  void pass_on_deferred();
  void trace_inputs();
  void serve_combiner();
  void serve_grouper(Grouper& grouper);
  void listen_to_holds();
  [[nodiscard]] CandidateNode* feeder_in_step() const;
  [[nodiscard]] u64 earliest_that_waits_for(u64 frame) const;
  [[nodiscard]] u64 last_awaited_by(u64 frame) const;
  [[nodiscard]] bool is_steady() const;
  [[nodiscard]] u64 ask_feeders_for(u64 frame) const;
  void hold_readers(u64 from, u64 decision_frame);
  void find_blind_spots(const KernelResults& results, std::span<const Blindness> lost);

  const PlannedStage& stage_;
  const PlannedEdge& input_;
  const Schema& schema_;
  const LabelHistory& labels_;
  Outbox& outbox_;
  u64 lookahead_;
  std::vector<Reach> reaches_;  // from this stage back to the source, if any of them works in batches
  std::vector<CandidateNode*> feeders_;
  std::vector<CandidateNode*> readers_;
  std::vector<const CandidateNode*> relays_;  // the nodes upstream that do not run here

  // A stage sets a candidate's fields after emit(), so one that must be looked at waits here until the next.
  bool defers_candidates_;
  std::optional<Candidate> deferred_;
  u64 deferred_settled_at_ = 0;
  std::vector<Number> deferred_fields_;

  u64 restarts_ = 0;
  std::optional<u64> break_frame_;  // if set, the decision frame of every candidate in this lane
  bool ends_at_gap_ = false;        // whether this lane ends a segment at a gap
  u64 searched_end_ = 0;
  FrameRange segment_;  // what a detector has searched of it, kept past its break for the stages downstream
  Counter candidates_;

  std::vector<Grouper*> groupers_;  // downstream, which have its frames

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
};

inline Number* CandidateNode::add(u64 decision_frame, u64 frame, u64 cell, u64 settled_at, u32 rank,
                                  const FrameLabel& label) {
  candidates_ += 1;
  const u64 restarts = restarts_ - label.restarts_since;
  if (defers_candidates_) {
    pass_on_deferred();
    deferred_ = {decision_frame, frame, cell, stage_.number, rank, label, 0, restarts};
    deferred_settled_at_ = settled_at;
    return deferred_fields_.data();
  }
  // Filled in place: this runs tens of millions of times a second, and a copy would double its cost.
  const auto [candidate, fields] = outbox_.add(deferred_fields_.size());
  candidate.decision_frame = decision_frame;
  candidate.frame = frame;
  candidate.cell = cell;
  candidate.stage = stage_.number;
  candidate.rank = rank;
  candidate.label = label;
  candidate.restarts = restarts;
  return fields;
}

}  // namespace sluice
