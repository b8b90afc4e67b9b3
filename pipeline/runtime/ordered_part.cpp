#include "sluice/pipeline/runtime/ordered_part.hpp"

namespace sluice {

OrderedPart::OrderedPart(const Plan& plan, const PlannedStage& stage, const LabelHistory& labels,
                         const MaskedGaps& gaps, Outbox& outbox)
    : stage_(stage),
      input_(plan.edges[plan.detector_of(stage).input]),
      schema_(plan.catalog[stage.number]),
      labels_(labels),
      gaps_(gaps),
      outbox_(outbox),
      lookahead_(plan.lookahead_of(stage)),
      reaches_(input_.reaches),
      marks_gaps_(plan.run.on_gap == OnGap::mask && stage.detector != nullptr && !stage.is_relayed),
      holder_(dynamic_cast<HoldsCandidates*>(stage.stage.get())),
      holds_candidates_(!schema_.published || marks_gaps_ || stage.reports_tags),
      held_fields_(schema_.fields.size()),
      label_frames_(plan.label_frames) {
  reaches_.insert(reaches_.begin(), plan.detector_of(stage).reach);
  if (std::ranges::all_of(reaches_, [](const Reach& reach) { return reach.batch == 1; })) reaches_.clear();
  if (stage.combiner != nullptr)
    horizon_.emplace(*stage.combiner, schema_.stride, stage.longest_wait,
                     [this](u64 frame) { return inputs_due(frame); });
  stage.detector != nullptr ? stage.detector->begin() : stage.sifter->begin();
}

void OrderedPart::feed(OrderedPart& reader) {
  if (!reader.stage_.is_relayed) readers_.push_back(&reader);
  reader.feeders_.push_back(this);
  if (reader.stage_.clock == stage_.number) reader.clock_ = this;
  if (reader.horizon_) report_holds();
  holds_candidates_ = true;
}

void OrderedPart::settle(const Window& window) {
  // A head's candidates come a batch later than they are due.
  if (spans_ != nullptr && spans_->search(window, *this))
    pass_on_hold(window.first, decision_frame_of(window.first + stage_.reach.batch - 1));
  stage_.detector->settle(window, *this);
  searched_end_ = window.end;
  if (window.begin < window.end) segment_ = {segment_.end == 0 ? window.begin : segment_.first, window.end};
}

void OrderedPart::relay(const Candidate& candidate, std::span<const Number> fields, u64 held_from) {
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

void OrderedPart::relay_frames(u64 source_first, u64 source_end, u64 held_from) {
  relayed_hold_ = held_from;
  if (readers_.empty()) return;
  searched_end_ = break_frame_ ? ceil_div(source_end, schema_.stride) : first_due_from(source_end);
  if (segment_.end == 0) segment_.first = ceil_div(source_first, schema_.stride);
  segment_.end = std::max({searched_end_, segment_.first, u64{1}});
  relayed_labels_.erase(relayed_labels_.begin(),
                        relayed_labels_.lower_bound(saturating_sub(source_first, label_frames_)));
}

void OrderedPart::sift(const Block* block, u64 source_end) {
  if (!horizon_) {
    searched_end_ = clock_->searched_end_;
    stage_.sifter->settle(searched_end_, *this);
  } else if (!break_frame_) {
    if (block != nullptr) horizon_->receive(block->first, block->first + block->frames);
    horizon_->limit_to(searched());
    horizon_->advance(source_end, inputs_held_from(), *this);
    searched_end_ = horizon_->decided_end();
  }
}

void OrderedPart::interrupt(const Break& cause, u64 source_end) {
  if (stage_.is_relayed) {
    if (cause.kind == Break::Kind::restart) relayed_labels_.clear();
  } else if (horizon_) {
    horizon_->limit_to(searched());
    horizon_->interrupt(cause, source_end, *this);
  } else {
    stage_.detector != nullptr ? stage_.detector->interrupt(cause, *this) : stage_.sifter->interrupt(cause, *this);
  }
  if (spans_ != nullptr) spans_->interrupt();
  pass_on_held();
  searched_end_ = 0;
}

void OrderedPart::keep(Archive& state) {
  state(searched_end_, segment_, candidates_);
  if (horizon_) state(*horizon_);
  if (spans_ != nullptr) state(*spans_);
  stage_.detector != nullptr ? state(*stage_.detector) : state(*stage_.sifter);
}

u64 OrderedPart::decision_frame_of(u64 settled_at) const {
  if (break_frame_) return *break_frame_;
  if (stage_.is_relayed) return due(settled_at);
  if (clock_ == nullptr) [[likely]]
    return usual_decision_frame_of(settled_at);
  return horizon_ ? horizon_->decision_frame_of(settled_at) : clock_->decision_frame_of(settled_at);
}

u64 OrderedPart::usual_decision_frame_of(u64 settled_at) const {
  if (reaches_.empty()) return (settled_at * input_.stride) + lookahead_;
  for (const Reach& reach : reaches_) settled_at = reach.last_input_for(settled_at);
  return settled_at;
}

Number* OrderedPart::emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) {
  candidates_ += 1;
  const u64 restarts = restarts_;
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
const FrameLabel& OrderedPart::label_of(u64 frame) const {
  if (input_.stride != 1) return kNoLabel;
  return stage_.is_across_ranks ? relayed_label_of(frame) : labels_.of(frame);
}

const FrameLabel& OrderedPart::relayed_label_of(u64 frame) const {
  if (const auto found = relayed_labels_.find(frame); found != relayed_labels_.end()) return found->second;
  for (const OrderedPart* feeder : feeders_) {
    if (const FrameLabel& label = feeder->relayed_label_of(frame); label.has_event || label.has_timestamp) return label;
  }
  return kNoLabel;
}

bool OrderedPart::is_near_gap(const Candidate& candidate) const {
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

void OrderedPart::pass_on_held() {
  if (!held_) return;
  Candidate& held = *held_;
  if (stage_.reports_tags && !stage_.is_relayed)
    held_fields_.back().integer = input_.stream.width_tags->width_of(static_cast<float>(held_fields_[0].real));
  if (marks_gaps_) held.label.near_gap = is_near_gap(held);
  for (OrderedPart* reader : readers_) reader->take(*this, held, held_fields_, held_settled_at_);
  if (schema_.published) {
    const auto [candidate, fields] = outbox_.add(held_fields_.size());
    held.first_field = candidate.first_field;
    candidate = held;
    std::ranges::copy(held_fields_, fields);
  }
  held_.reset();
}

void OrderedPart::take(const OrderedPart& feeder, const Candidate& candidate, std::span<const Number> fields,
                       u64 settled_at) {
  if (!horizon_) return stage_.sifter->take(candidate, fields, settled_at);
  horizon_->take(candidate, fields, own_frame_of(feeder, stage_.combiner->place_of(candidate, fields)));
}

u64 OrderedPart::own_frame_of(const OrderedPart& feeder, u64 frame) const {
  if (feeder.schema_.stride == schema_.stride || frame == kUnbounded) return frame;
  return frame * feeder.schema_.stride / schema_.stride;
}

// The first frame whose candidates may depend on this one of its inputs'.
u64 OrderedPart::earliest_that_waits_for(u64 frame) const {
  return horizon_ && frame != kUnbounded ? saturating_sub(frame, stage_.reach.lookahead) : frame;
}

// The source frame by which it has put out this frame's candidates, unless something holds them.
u64 OrderedPart::due(u64 frame) const {
  if (horizon_) return inputs_due(frame + stage_.reach.lookahead);
  if (clock_ != nullptr) return clock_->due(frame);
  const u64 span = holder_ != nullptr ? holder_->span_frames() : 1;
  return usual_decision_frame_of(span == 1 ? frame : frame - (frame % span) + span - 1);
}

u64 OrderedPart::inputs_due(u64 frame) const {
  const u64 last_source_frame = ((frame + 1) * schema_.stride) - 1;
  u64 latest = last_source_frame;
  for (const OrderedPart* feeder : feeders_)
    latest = std::max(latest, feeder->due(last_source_frame / feeder->schema_.stride));
  return latest;
}

// The first of its frames that is not due before this source frame.
u64 OrderedPart::first_due_from(u64 source_frame) const {
  u64 high = ceil_div(source_frame, schema_.stride);
  u64 low = high;
  for (u64 step = 1; low > 0 && due(low - 1) >= source_frame; step *= 2) {
    high = low - 1;
    low = saturating_sub(low, step);
  }
  while (low < high) {
    const u64 middle = low + ((high - low) / 2);
    due(middle) < source_frame ? low = middle + 1 : high = middle;
  }
  return low;
}

// In source frames.
FrameRange OrderedPart::searched() const {
  if (feeders_.empty() || stage_.is_relayed) return {segment_.first * schema_.stride, segment_.end * schema_.stride};
  FrameRange all{0, kUnbounded};
  for (const OrderedPart* feeder : feeders_) {
    const FrameRange own = feeder->searched();
    all = {std::max(all.first, own.first), std::min(all.end, own.end)};
  }
  return all;
}

u64 OrderedPart::held_from() const {
  if (stage_.is_relayed) return relayed_hold_;
  return std::min({earliest_that_waits_for(inputs_held_from()), holder_ != nullptr ? holder_->held_from() : kUnbounded,
                   spans_ != nullptr ? spans_->held_from() : kUnbounded});
}

u64 OrderedPart::inputs_held_from() const {
  u64 earliest = kUnbounded;
  for (const OrderedPart* feeder : feeders_) earliest = std::min(earliest, own_frame_of(*feeder, feeder->held_from()));
  return earliest;
}

void OrderedPart::report_holds() {
  if (holder_ != nullptr)
    holder_->tell_holds([this](u64 from, u64 settled_at) { pass_on_hold(from, decision_frame_of(settled_at)); });
  for (OrderedPart* feeder : feeders_) feeder->report_holds();
}

void OrderedPart::pass_on_hold(u64 from, u64 decision_frame) {
  for (OrderedPart* reader : readers_) {
    const u64 frame = reader->own_frame_of(*this, from);
    if (reader->horizon_) reader->horizon_->hold(frame, decision_frame);
    reader->pass_on_hold(reader->earliest_that_waits_for(frame), decision_frame);
  }
}

}  // namespace sluice
