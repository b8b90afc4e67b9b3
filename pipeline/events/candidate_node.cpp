#include "sluice/pipeline/events/candidate_node.hpp"

namespace sluice {

CandidateNode::CandidateNode(const Plan& plan, const PlannedStage& stage, const PlannedStage& detector,
                             const LabelHistory& labels, const MaskedGaps& gaps, Outbox& outbox)
    : stage_(stage),
      input_(plan.edges[detector.input]),
      schema_(plan.catalog[stage.number]),
      labels_(labels),
      gaps_(gaps),
      outbox_(outbox),
      lookahead_(plan.lookahead_of(detector)),
      reaches_(input_.reaches),
      marks_gaps_(plan.run.on_gap == OnGap::mask && stage.detector != nullptr && !stage.is_relayed),
      holder_(dynamic_cast<HoldsCandidates*>(stage.stage.get())),
      problem_(schema_.fields),
      holds_candidates_(!schema_.published || marks_gaps_ || stage.reports_tags || problem_.exists()),
      held_fields_(schema_.fields.size()),
      blind_spots_(plan, stage),
      label_frames_(plan.label_frames) {
  reaches_.insert(reaches_.begin(), detector.reach);
  if (std::ranges::all_of(reaches_, [](const Reach& reach) { return reach.batch == 1; })) reaches_.clear();
  if (stage.combiner != nullptr)
    horizon_.emplace(*stage.combiner, schema_.stride, stage.longest_wait,
                     [this](u64 frame) { return inputs_due(frame); });
  stage.detector != nullptr ? stage.detector->begin() : stage.sifter->begin();
}

void CandidateNode::read_from(std::vector<CandidateNode*> feeders) {
  feeders_ = std::move(feeders);
  for (CandidateNode* feeder : feeders_) {
    if (!stage_.is_relayed) feeder->readers_.push_back(this);
    if (stage_.clock == feeder->stage_.number) clock_ = feeder;
    feeder->holds_candidates_ = true;
  }
  trace_inputs();
}

void CandidateNode::end_lane(std::span<const Blindness> lost, bool at_gap) {
  pass_on_held();
  if (serves_combiner_) {
    searched_ = feeders_.empty() || stage_.is_relayed
                    ? FrameRange{segment_.first * schema_.stride, segment_.end * schema_.stride}
                    : inputs_searched();
    find_blind_spots(lost, at_gap);
  }
  if (horizon_) horizon_->end_lane();
}

void CandidateNode::settle(const Window& window) {
  // A head's candidates come a batch later than they are due.
  if (spans_ != nullptr && spans_->search(window, *this))
    pass_on_hold(window.first, decision_frame_of(window.first + stage_.reach.batch - 1));
  stage_.detector->settle(window, *this);
  searched_end_ = window.end;
  if (window.begin < window.end) segment_ = {segment_.end == 0 ? window.begin : segment_.first, window.end};
}

void CandidateNode::relay(const Candidate& candidate, std::span<const Number> fields, u64 held_from) {
  candidates_ += 1;
  held_ = candidate;
  std::ranges::copy(fields, held_fields_.begin());
  if (!readers_.empty()) {
    held_settled_at_ = first_due_from(candidate.decision_frame);
    if (label_frames_ != 0 && schema_.stride == 1) relayed_labels_[candidate.frame] = candidate.label;
    pass_on_hold(held_from, candidate.decision_frame);
  }
  pass_on_held();
}

void CandidateNode::relay_frames(u64 source_first, u64 source_end, u64 held_from) {
  relayed_hold_ = held_from;
  if (readers_.empty()) return;
  searched_end_ = break_frame_ ? ceil_div(source_end, schema_.stride) : first_due_from(source_end);
  if (segment_.end == 0) segment_.first = ceil_div(source_first, schema_.stride);
  segment_.end = std::max({searched_end_, segment_.first, u64{1}});
  relayed_labels_.erase(relayed_labels_.begin(),
                        relayed_labels_.lower_bound(saturating_sub(source_first, label_frames_)));
}

void CandidateNode::sift(const Block* block, u64 source_end) {
  if (!horizon_) {
    searched_end_ = clock_->searched_end_;
    return stage_.sifter->settle(searched_end_, *this);
  }
  note_blind_inputs();
  horizon_->limit_to(inputs_searched());
  if (break_frame_) return;
  if (block != nullptr) horizon_->receive(block->first, block->first + block->frames);
  for (const CandidateNode* feeder : feeders_)
    horizon_->hold_on(feeder->stage_.number, own_frame_of(*feeder, feeder->held_from()), source_end);
  horizon_->advance(source_end, *this);
  searched_end_ = horizon_->decided_end();
}

void CandidateNode::interrupt(const Break& cause, u64 source_end) {
  if (stage_.is_relayed) {
    if (cause.kind == Break::Kind::restart) relayed_labels_.clear();
  } else if (horizon_) {
    horizon_->interrupt(cause, source_end, *this);
  } else {
    stage_.detector != nullptr ? stage_.detector->interrupt(cause, *this) : stage_.sifter->interrupt(cause, *this);
  }
  if (spans_ != nullptr) spans_->interrupt();
  pass_on_held();
  searched_end_ = 0;
}

void CandidateNode::keep(Archive& state) {
  state(searched_end_, segment_, candidates_);
  if (horizon_) state(*horizon_);
  if (spans_ != nullptr) state(*spans_);
  if (problem_.exists()) state.keep_added(failed_trials_, last_problem_);
  stage_.detector != nullptr ? state(*stage_.detector) : state(*stage_.sifter);
}

u64 CandidateNode::decision_frame_of(u64 settled_at) const {
  if (break_frame_) return *break_frame_;
  if (stage_.is_relayed) return due(settled_at);
  if (clock_ == nullptr) [[likely]]
    return usual_decision_frame_of(settled_at);
  return horizon_ ? horizon_->decision_frame_of(settled_at) : clock_->decision_frame_of(settled_at);
}

u64 CandidateNode::usual_decision_frame_of(u64 settled_at) const {
  if (reaches_.empty()) return (settled_at * input_.stride) + lookahead_;
  for (const Reach& reach : reaches_) settled_at = reach.last_input_for(settled_at);
  return settled_at;
}

Number* CandidateNode::emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) {
  candidates_ += 1;
  const u64 restarts = restarts_ - label.restarts_since;
  if (holds_candidates_) {
    pass_on_held();
    if (spans_ != nullptr) held_span_first_ = spans_->span_first();
    held_ = {decision_frame_of(settled_at), frame, cell, stage_.number, rank, label, 0, restarts};
    held_settled_at_ = settled_at;
    return held_fields_.data();
  }
  // Filled in place: this runs tens of millions of times a second, and a copy would double its cost.
  const auto [candidate, fields] = outbox_.add(held_fields_.size());
  candidate.decision_frame = decision_frame_of(settled_at);
  candidate.frame = frame;
  candidate.cell = cell;
  candidate.stage = stage_.number;
  candidate.rank = rank;
  candidate.label = label;
  candidate.restarts = restarts;
  return fields;
}

// A frame that stands for several of the source's has no one label.
const FrameLabel& CandidateNode::label_of(u64 frame) const {
  if (input_.stride != 1) return kNoLabel;
  return stage_.is_across_ranks ? relayed_label_of(frame) : labels_.of(frame);
}

const FrameLabel& CandidateNode::relayed_label_of(u64 frame) const {
  if (const auto found = relayed_labels_.find(frame); found != relayed_labels_.end()) return found->second;
  for (const CandidateNode* feeder : feeders_) {
    if (const FrameLabel& label = feeder->relayed_label_of(frame); label.has_event || label.has_timestamp) return label;
  }
  return kNoLabel;
}

bool CandidateNode::is_near_gap(const Candidate& candidate) const {
  const u64 half_width = schema_.width_of(held_fields_) / 2;
  u64 first = saturating_sub(candidate.frame, half_width) * input_.stride;
  u64 last = (candidate.frame + half_width + schema_.sweep_of(candidate.cell)) * input_.stride;
  if (spans_ != nullptr) {
    first = held_span_first_ * input_.stride;
    last = (held_span_first_ + spans_->span_frames() - 1) * input_.stride;
  }
  // Gaps past the decision frame may be known or not, depending on the block size.
  return gaps_.touch(saturating_sub(first, input_.made_from.history),
                     std::min(last + input_.made_from.lookahead, candidate.decision_frame));
}

void CandidateNode::pass_on_held() {
  if (!held_) return;
  Candidate& held = *held_;
  if (stage_.reports_tags && !stage_.is_relayed)
    held_fields_.back().integer = input_.stream.width_tags->width_of(static_cast<float>(held_fields_[0].real));
  if (marks_gaps_ && is_near_gap(held)) held.label.near_gap = true;
  if (problem_.is_set_in(held_fields_)) {
    ++failed_trials_;
    last_problem_ = problem_.text_in(held_fields_);
  }
  for (CandidateNode* reader : readers_) reader->take(*this, held, held_fields_, held_settled_at_);
  if (schema_.published) {
    const auto [candidate, fields] = outbox_.add(held_fields_.size());
    held.first_field = candidate.first_field;
    candidate = held;
    std::ranges::copy(held_fields_, fields);
  }
  held_.reset();
}

void CandidateNode::take(const CandidateNode& feeder, const Candidate& candidate, std::span<const Number> fields,
                         u64 settled_at) {
  if (!horizon_) return stage_.sifter->take(candidate, fields, settled_at);
  horizon_->take(candidate, fields, own_frame_of(feeder, stage_.combiner->place_of(candidate, fields)));
}

void CandidateNode::warn_of_omissions() {
  if (spans_ == nullptr) return;
  spans_->warn_of_omissions();
  if (failed_trials_ != 0 && failed_trials_ == candidates()) spans_->fail_for_lack_of_results(last_problem_);
}

}  // namespace sluice
