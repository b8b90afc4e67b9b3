#include "sluice/pipeline/events/ordered_stages.hpp"

namespace sluice {

OrderedStages::OrderedStages(const Plan& plan, Outbox& outbox)
    : plan_(plan), outbox_(outbox), labels_(plan.label_frames), masked_gaps_(plan.run.on_gap == OnGap::mask) {
  lost_.reserve(2);
  std::vector<Running*> by_number(plan.catalog.size());
  for (const PlannedStage& planned : plan.stages) {
    Running& stage = stages_.emplace_back();
    if (planned.transform != nullptr) continue;
    by_number[planned.number] = &stage;
    stage.detector = planned.sifter != nullptr ? by_number[planned.clock]->detector : &planned;
    stage.part.emplace(plan, planned, *stage.detector, labels_, masked_gaps_, outbox);
    std::vector<CandidateNode*> feeders;
    feeders.reserve(planned.feeders.size());
    for (const u32 number : planned.feeders) feeders.push_back(&*by_number[number]->part);
    stage.part->read_from(std::move(feeders));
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
    if (!std::exchange(in_segment_, true)) lose({{0, lane.block->first}});
    labels_.enter(*lane.block);
    set_restarts(lane.block->restarts);
  }
  if (lane.masked_frames != 0) {
    masked_gaps_.add(lane.source_end - lane.masked_frames, lane.masked_frames);
    labels_.pass_over(lane.source_end - lane.masked_frames, lane.masked_frames);
    lose({{lane.source_end - lane.masked_frames, lane.source_end}});
  }
  if (lane.kind == Lane::Kind::last_of_break) lose({{lane.source_end, kUnbounded}});
}

void OrderedStages::leave(const Lane& lane) {
  lost_.clear();
  if (lane.kind == Lane::Kind::last_of_break) {
    in_segment_ = false;
    for (size_t index = 0; index < stages_.size(); ++index) {
      if (!stages_[index].part) continue;
      const Break cause{lane.break_kind, lane.resumes_at[stages_[index].detector->input]};
      in_stage(plan_.stages[index], [&] { part_of(index).interrupt(cause, lane.source_end); });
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
  for (Running& stage : stages_) {
    if (stage.part) stage.part->warn_of_omissions();
  }
}

void OrderedStages::keep_history(Archive& state) {
  state(labels_, masked_gaps_);
  if (state.loading()) in_segment_ = true;  // as it is in checkpoints that do not say
  state.keep_added(in_segment_);
}

}  // namespace sluice
