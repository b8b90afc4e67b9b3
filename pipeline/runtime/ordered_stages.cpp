#include "sluice/pipeline/runtime/ordered_stages.hpp"

namespace sluice {

OrderedStages::OrderedStages(const Plan& plan, Outbox& outbox)
    : plan_(plan), outbox_(outbox), labels_(plan.label_frames), masked_gaps_(plan.run.on_gap == OnGap::mask) {
  for (const PlannedStage& planned : plan.stages) {
    Running& stage = stages_.emplace_back();
    if (planned.transform != nullptr) continue;
    OrderedPart& part = stage.part.emplace(plan, planned, labels_, masked_gaps_, outbox);
    for (size_t earlier = 0; earlier + 1 < stages_.size(); ++earlier) {
      if (std::ranges::count(planned.feeders, plan.stages[earlier].number) != 0) part_of(earlier).feed(part);
    }
  }
}

void OrderedStages::set_restarts(u64 restarts) {
  outbox_.set_restarts(restarts);
  for (Running& stage : stages_) {
    if (stage.part) stage.part->set_restarts(restarts);
  }
}

void OrderedStages::enter(const Lane& lane) {
  if (lane.block != nullptr) {
    labels_.enter(*lane.block);
    set_restarts(lane.block->restarts);
  }
  if (lane.masked_frames != 0) {
    masked_gaps_.add(lane.source_end - lane.masked_frames, lane.masked_frames);
    labels_.pass_over(lane.source_end - lane.masked_frames, lane.masked_frames);
  }
}

void OrderedStages::leave(const Lane& lane) {
  if (lane.kind == Lane::Kind::last_of_break) {
    for (size_t index = 0; index < stages_.size(); ++index) {
      const PlannedStage& planned = plan_.stages[index];
      const Break cause{lane.break_kind, lane.resumes_at[plan_.detector_of(planned).input]};
      if (stages_[index].part) in_stage(planned, [&] { part_of(index).interrupt(cause, lane.source_end); });
    }
    if (lane.break_kind == Break::Kind::restart) masked_gaps_.clear();
  }
  // A break's candidates are sorted together, however many lanes it takes.
  if (lane.kind != Lane::Kind::draining) outbox_.decide_before(lane.source_end);
  if (lane.block != nullptr) labels_.leave();
}

u64 OrderedStages::frames_cut_short() const {
  u64 most = 0;
  for (const Running& stage : stages_) {
    if (stage.part && stage.part->spans() != nullptr) most = std::max(most, stage.part->spans()->frames_cut_short());
  }
  return most;
}

void OrderedStages::warn_of_omissions() {
  for (const Running& stage : stages_) {
    if (stage.part && stage.part->spans() != nullptr) stage.part->spans()->warn_of_omissions();
  }
}

}  // namespace sluice
