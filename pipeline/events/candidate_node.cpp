#include "sluice/pipeline/events/candidate_node.hpp"

namespace sluice {

CandidateNode::CandidateNode(const NodeContext& context, const PlannedStage& stage)
    : stage_(stage),
      input_(context.plan.edges[context.plan.detector_of(stage).input]),
      schema_(context.plan.catalog[stage.number]),
      labels_(context.labels),
      outbox_(context.outbox),
      lookahead_(context.plan.lookahead_of(stage)),
      reaches_(input_.reaches),
      defers_candidates_(!schema_.published),
      deferred_fields_(schema_.fields.size()),
      blind_spots_(context.plan, stage) {
  reaches_.insert(reaches_.begin(), context.plan.detector_of(stage).reach);
  if (std::ranges::all_of(reaches_, [](const Reach& reach) { return reach.batch == 1; })) reaches_.clear();
  stage.emitting->begin();
}

void CandidateNode::read_from(std::vector<CandidateNode*> feeders) {
  feeders_ = std::move(feeders);
  if (!runs_here()) relays_.push_back(this);
  for (CandidateNode* feeder : feeders_) {
    if (runs_here()) feeder->readers_.push_back(this);
    feeder->look_at_candidates();
    for (const CandidateNode* node : feeder->relays_) {
      if (std::ranges::count(relays_, node) == 0) relays_.push_back(node);
    }
  }
  trace_inputs();
}

void CandidateNode::retire(const Lane& lane, const KernelResults& results, std::span<const Blindness> lost) {
  // What a break settles is decided by the first frame that did not come.
  break_frame_ = lane.kind != Lane::Kind::frames ? std::optional(lane.source_end) : std::nullopt;
  ends_at_gap_ = lane.kind == Lane::Kind::last_of_break && lane.break_kind == Break::Kind::gap;
  held_from_.reset();
  if (searched_end_ == 0) segment_ = {};
  work(lane, results);
  pass_on_deferred();
  if (!serves_combiner_) return;
  searched_ = feeders_.empty() || !runs_here()
                  ? FrameRange{segment_.first * schema_.stride, segment_.end * schema_.stride}
                  : inputs_searched();
  find_blind_spots(results, lost);
}

void CandidateNode::searched(u64 begin, u64 end) {
  searched_end_ = end;
  if (begin < end) segment_ = {segment_.end == 0 ? begin : segment_.first, end};
}

void CandidateNode::interrupt(const Break& cause, u64 source_end) {
  end_segment(cause, source_end);
  pass_on_deferred();
  searched_end_ = 0;
}

void CandidateNode::keep(Archive& state) {
  state(searched_end_, segment_, candidates_);
  keep_own(state);
  state(*stage_.emitting);
}

// A frame that stands for several of the source's has no one label.
const FrameLabel& CandidateNode::label_of(u64 frame) const {
  if (input_.stride != 1) return kNoLabel;
  for (const CandidateNode* node : relays_) {
    if (const FrameLabel& label = node->relayed_label_of(frame); label.has_event || label.has_timestamp) return label;
  }
  return labels_.of(frame);
}

[[gnu::flatten]] void CandidateNode::emit_many(std::span<const Place> places, std::span<const Number> fields) {
  candidates_ += places.size();
  const bool has_labels = input_.stride == 1;
  outbox_.add_many(places.size(), fields, [&, stage = stage_.number](size_t index, u64 first_field) {
    const auto [frame, cell, settled_at] = places[index];
    return Candidate{source_frame_for(settled_at),
                     frame,
                     cell,
                     stage,
                     0,
                     has_labels ? labels_.of(frame) : kNoLabel,
                     first_field,
                     restarts_};
  });
}

void CandidateNode::add(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) {
  candidates_ += 1;
  deferred_ = candidate;
  deferred_settled_at_ = settled_at;
  std::ranges::copy(fields, deferred_fields_.begin());
  pass_on_deferred();
}

void CandidateNode::pass_on_deferred() {
  if (!deferred_) return;
  complete(*deferred_, deferred_fields_);
  for (CandidateNode* reader : readers_) reader->take(*this, *deferred_, deferred_fields_, deferred_settled_at_);
  if (schema_.published) outbox_.add(*deferred_, deferred_fields_);
  deferred_.reset();
}

}  // namespace sluice
