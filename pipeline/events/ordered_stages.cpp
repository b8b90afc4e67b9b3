#include "sluice/pipeline/events/ordered_stages.hpp"

#include "sluice/pipeline/events/finder_node.hpp"
#include "sluice/pipeline/events/sifter_node.hpp"

namespace sluice {

namespace {

std::unique_ptr<CandidateNode> make_usual_node(const NodeContext& context, const PlannedStage& stage) {
  if (stage.detector != nullptr) return std::make_unique<DetectorNode>(context, stage);
  if (stage.combiner != nullptr) return std::make_unique<CombinerNode>(context, stage);
  return std::make_unique<SifterNode>(context, stage);
}

}  // namespace

OrderedStages::OrderedStages(const Plan& plan, Outbox& outbox, const MakeNode& make_node)
    : plan_(plan),
      outbox_(outbox),
      labels_(plan.label_frames),
      masked_gaps_(plan.run.on_gap == OnGap::mask),
      nodes_(plan.stages.size()),
      times_(plan.stages.size()) {
  lost_.reserve(2);
  const NodeContext context{plan, labels_, masked_gaps_, outbox};
  std::vector<CandidateNode*> by_number(plan.catalog.size());
  for (size_t index = 0; index < nodes_.size(); ++index) {
    const PlannedStage& stage = plan.stages[index];
    if (stage.emitting == nullptr) continue;
    std::unique_ptr<CandidateNode>& node = nodes_[index] = make_node(context, index);
    if (!node) node = make_usual_node(context, stage);
    by_number[stage.number] = node.get();
    std::vector<CandidateNode*> feeders;
    feeders.reserve(stage.feeders.size());
    for (const u32 number : stage.feeders) feeders.push_back(by_number[number]);
    node->read_from(std::move(feeders));
  }
}

void OrderedStages::set_restarts(u64 restarts) {
  restarts_ = restarts;
  outbox_.set_restarts(restarts);
  for (const auto& node : nodes_) {
    if (node) node->set_restarts(restarts);
  }
}

void OrderedStages::retire(const Lane& lane) {
  enter(lane);
  nan_frames_.clear();
  for (size_t index = 0; index < nodes_.size(); ++index) {
    const PlannedStage& stage = plan_.stages[index];
    std::optional<Duration>& time = times_[index] = lane.stages[index].time;
    if (!nodes_[index]) continue;
    for (const FrameRange& frames : lane.stages[index].nan_frames)
      nan_frames_.push_back({stage.number, restarts_, frames});
    const Clock::time_point start = busy_clock();
    in_stage(stage, [&] { nodes_[index]->retire(lane, lane.stages[index], lost_); });
    if (stage.sifter != nullptr && nodes_[index]->runs_here()) time = Duration{};
    if (time) *time += busy_clock() - start;
  }
  leave(lane);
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
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (!nodes_[index]) continue;
      const PlannedStage& stage = plan_.stages[index];
      const Break cause{lane.break_kind, lane.resumes_at[plan_.detector_of(stage).input]};
      in_stage(stage, [&] { nodes_[index]->interrupt(cause, lane.source_end); });
    }
    if (lane.break_kind == Break::Kind::restart) masked_gaps_.clear();
  }
  // A break's candidates are sorted together, however many lanes it takes.
  if (lane.kind != Lane::Kind::draining) outbox_.decide_before(lane.source_end);
  if (lane.block != nullptr) labels_.leave();
}

u64 OrderedStages::frames_cut_short() const {
  u64 most = 0;
  for (const auto& node : nodes_) most = std::max(most, node ? node->frames_cut_short() : 0);
  return most;
}

void OrderedStages::warn_of_omissions() {
  for (const auto& node : nodes_) {
    if (node) node->warn_of_omissions();
  }
}

void OrderedStages::keep_history(Archive& state) {
  state(labels_, masked_gaps_);
  if (state.loading()) in_segment_ = true;  // for older checkpoints, which lack it
  state.keep_added(in_segment_);
}

}  // namespace sluice
