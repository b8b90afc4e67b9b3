// The ordered half of the engine: it takes lanes, in order, through the stages' nodes to the outbox.
#pragma once

#include "sluice/pipeline/events/candidate_node.hpp"

namespace sluice {

// A finder's own frames with a NaN where a veto looks.
struct NanFrames {
  u32 stage = 0;  // its number
  u64 restarts = 0;
  FrameRange frames;

  void keep(Archive& state) { state(stage, restarts, frames); }
};

// Stages go by their place in the plan.
class OrderedStages : Immovable {
 public:
  // Makes a stage's node, or returns null to leave a detector, sifter or combiner the usual one.
  using MakeNode = std::function<std::unique_ptr<CandidateNode>(const NodeContext&, size_t index)>;

  OrderedStages(const Plan& plan, Outbox& outbox, const MakeNode& make_node);

  // Sets how often the source's numbering has restarted before the lanes to come. A lane with a block does so too.
  void set_restarts(u64 restarts);
  // Adds source frames of the next lane that were not searched, beside those that the lane itself tells of.
  void lose(const Blindness& frames) { lost_.push_back(frames); }
  void retire(const Lane& lane);

  // What both halves of a stage took in the latest lane. Nothing, if it had no work here.
  [[nodiscard]] std::optional<Duration> time_of(size_t index) const { return times_[index]; }
  [[nodiscard]] u64 held_since(size_t index) const { return nodes_[index]->held_since(); }
  [[nodiscard]] const std::vector<NanFrames>& nan_frames() const { return nan_frames_; }
  // For any thread.
  [[nodiscard]] u64 candidates_of(size_t index) const { return nodes_[index] ? nodes_[index]->candidates() : 0; }
  // The source frames whose spans a stop has kept some stage from searching in full.
  [[nodiscard]] u64 frames_cut_short() const;
  void warn_of_omissions();

  void keep_history(Archive& state);
  void keep_stage(size_t index, Archive& state) {
    if (nodes_[index]) state(*nodes_[index]);
  }

 private:
  void enter(const Lane& lane);
  void leave(const Lane& lane);
  // Waiting for a slow sink counts end to end, but is no stage's doing.
  [[nodiscard]] Clock::time_point busy_clock() const {
    return plan_.run.timing ? Clock::now() - outbox_.time_stalled() : Clock::time_point{};
  }

  const Plan& plan_;
  Outbox& outbox_;
  LabelHistory labels_;
  MaskedGaps masked_gaps_;
  std::vector<std::unique_ptr<CandidateNode>> nodes_;  // null for a transform
  std::vector<std::optional<Duration>> times_;
  bool in_segment_ = false;
  u64 restarts_ = 0;
  // In the present lane.
  std::vector<Blindness> lost_;
  std::vector<NanFrames> nan_frames_;
};

}  // namespace sluice
