#pragma once

#include <deque>

#include "sluice/pipeline/events/candidate_node.hpp"
#include "sluice/pipeline/events/lane.hpp"

namespace sluice {

// Takes lanes, in order, through the detectors' ordered parts and the sifters to the outbox.
class OrderedStages : Immovable {
 public:
  OrderedStages(const Plan& plan, Outbox& outbox);

  // Stages go by their place in the plan. A transform has no part.
  [[nodiscard]] CandidateNode& part_of(size_t index) { return *stages_[index].part; }
  [[nodiscard]] const CandidateNode& part_of(size_t index) const { return *stages_[index].part; }
  [[nodiscard]] u64 candidates_of(size_t index) const { return stages_[index].part ? part_of(index).candidates() : 0; }
  // In the latest lane.
  [[nodiscard]] Duration time_of(size_t index) const { return stages_[index].time; }

  // Of the source's numbering, before the lanes to come. A lane with a block sets it.
  void set_restarts(u64 restarts);

  // Source frames of the next lane that were not searched, beside those that the lane itself tells of.
  void lose(const Blindness& frames) { lost_.push_back(frames); }

  // `supply(index, part)` gives a detector's part the lane's pieces, or a relayed stage's its candidates.
  template <class Supply>
  void retire(const Lane& lane, const Supply& supply) {
    enter(lane);
    for (size_t index = 0; index < stages_.size(); ++index) {
      Running& stage = stages_[index];
      if (!stage.part) continue;
      const PlannedStage& planned = plan_.stages[index];
      const Clock::time_point start = busy_clock();
      in_stage(planned, [&] {
        // What a break settles is decided by the first frame that did not come.
        stage.part->begin_lane(lane.kind != Lane::Kind::frames ? std::optional(lane.source_end) : std::nullopt);
        planned.detector != nullptr || planned.is_relayed ? supply(index, *stage.part)
                                                          : stage.part->sift(lane.block, lane.source_end);
        stage.part->end_lane(lost_, lane.kind == Lane::Kind::last_of_break && lane.break_kind == Break::Kind::gap);
      });
      stage.time = busy_clock() - start;
    }
    leave(lane);
  }

  [[nodiscard]] u64 frames_cut_short() const;
  void warn_of_omissions();

  void keep_history(Archive& state);
  void keep_stage(size_t index, Archive& state) {
    if (stages_[index].part) state(part_of(index));
  }

 private:
  struct Running {
    std::optional<CandidateNode> part;
    const PlannedStage* detector = nullptr;  // whose frames it has
    Duration time{};
  };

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
  std::deque<Running> stages_;
  bool in_segment_ = false;
  std::vector<Blindness> lost_;  // in the present lane
};

}  // namespace sluice
