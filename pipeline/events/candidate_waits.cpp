// The side of CandidateNode that tells the combiners downstream how long to wait, and where they cannot see.
//
// Stages may share inputs, so the paths between two of them can be exponentially many. Nothing here follows paths: it
// visits each stage once, in the order of the plan or against it.
#include "sluice/pipeline/events/candidate_node.hpp"

#include "sluice/pipeline/grouping.hpp"

namespace sluice {

void CandidateNode::trace_inputs() {
  for (CandidateNode* feeder : feeders_) {
    upstream_.push_back(feeder);
    upstream_.insert(upstream_.end(), feeder->upstream_.begin(), feeder->upstream_.end());
  }
  std::ranges::sort(upstream_, std::greater{}, [](const CandidateNode* node) { return &node->stage_; });
  upstream_.erase(std::ranges::unique(upstream_).begin(), upstream_.end());
  for (CandidateNode* node : upstream_) {
    if (runs_here()) node->downstream_.push_back(this);
    if (stage_.combiner != nullptr) node->serve_combiner();
  }
  const auto keeps_step = [&](const CandidateNode* feeder) {
    return feeder->is_steady() && schema_.stride % feeder->schema_.stride == 0;
  };
  if (!feeders_.empty() && std::ranges::all_of(feeders_, keeps_step)) steady_lag_ = inputs_due(0);
  if (Grouper* grouper = stage_.grouper()) serve_grouper(*grouper);
}

void CandidateNode::serve_combiner() {
  if (!std::exchange(serves_combiner_, true)) listen_to_holds();
}

// A combiner waits for its own inputs, so their holds do not concern a grouper after it.
CandidateNode* CandidateNode::feeder_in_step() const {
  return feeders_.empty() || stage_.combiner != nullptr || !runs_here() ? nullptr : feeders_[0];
}

void CandidateNode::serve_grouper(Grouper& grouper) {
  for (CandidateNode* node = feeder_in_step(); node != nullptr; node = node->feeder_in_step()) {
    node->groupers_.push_back(&grouper);
    node->listen_to_holds();
  }
}

void CandidateNode::listen_to_holds() {
  stage_.emitting->tell_holds([this](u64 from, u64 settled_at) {
    for (Grouper* grouper : groupers_) grouper->note_hold(from, settled_at);
    if (serves_combiner_) pass_on_hold(from, decision_frame_of(settled_at));
  });
}

u64 CandidateNode::inputs_held_from() const {
  u64 earliest = kUnbounded;
  for (const CandidateNode* node = feeder_in_step(); node != nullptr; node = node->feeder_in_step())
    earliest = std::min(earliest, node->own_held_from());
  return earliest;
}

u64 CandidateNode::own_frame_of(const CandidateNode& feeder, u64 frame) const {
  if (feeder.schema_.stride == schema_.stride || frame == kUnbounded) return frame;
  return frame * feeder.schema_.stride / schema_.stride;
}

// The first frame whose candidates may depend on this one of its inputs'.
u64 CandidateNode::earliest_that_waits_for(u64 frame) const {
  return stage_.combiner != nullptr && frame != kUnbounded ? saturating_sub(frame, stage_.reach.lookahead) : frame;
}

// The last of its inputs' frames, in its own numbering, that this one's candidates are due to wait for.
u64 CandidateNode::last_awaited_by(u64 frame) const {
  return stage_.combiner != nullptr ? frame + stage_.reach.lookahead : frame;
}

// Whether each frame is due one stride after the one before.
bool CandidateNode::is_steady() const {
  if (!feeders_.empty()) return steady_lag_.has_value();
  return reaches_.empty() && stage_.traits.span_frames == 1;
}

// The source frame by which it has put out this frame's candidates, unless something holds them.
u64 CandidateNode::due(u64 frame) const {
  if (!feeders_.empty()) return inputs_due(last_awaited_by(frame));
  const u64 span = stage_.traits.span_frames;
  return source_frame_for(span == 1 ? frame : frame - (frame % span) + span - 1);
}

// Due frames never fall, so of the frames that a stage upstream is asked for, only the latest counts.
u64 CandidateNode::inputs_due(u64 frame) const {
  if (steady_lag_) return (frame * schema_.stride) + *steady_lag_;
  u64 latest = ask_feeders_for(frame);
  for (const CandidateNode* node : upstream_) {
    const u64 asked = std::exchange(node->latest_asked_, 0);
    latest = std::max(latest,
                      node->feeders_.empty() ? node->due(asked) : node->ask_feeders_for(node->last_awaited_by(asked)));
  }
  return latest;
}

// Returns the source frame that a combiner waits for in any case: the frame's last.
u64 CandidateNode::ask_feeders_for(u64 frame) const {
  const u64 last_source_frame = ((frame + 1) * schema_.stride) - 1;
  for (const CandidateNode* feeder : feeders_)
    feeder->latest_asked_ = std::max(feeder->latest_asked_, last_source_frame / feeder->schema_.stride);
  return stage_.combiner != nullptr ? last_source_frame : 0;
}

// The first of its frames that is not due before this source frame.
u64 CandidateNode::first_due_from(u64 source_frame) const {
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

FrameRange CandidateNode::inputs_searched() const {
  FrameRange all{0, kUnbounded};
  for (const CandidateNode* feeder : feeders_)
    all = {std::max(all.first, feeder->searched_.first), std::min(all.end, feeder->searched_.end)};
  return all;
}

u64 CandidateNode::held_since() const {
  const u64 frame = held_from();
  return frame == kUnbounded ? frame : due(frame);
}

u64 CandidateNode::held_from() const {
  if (!runs_here()) return own_held_from();
  if (!held_from_) {
    u64 earliest = own_held_from();
    for (const CandidateNode* feeder : feeders_)
      earliest = std::min(earliest, earliest_that_waits_for(own_frame_of(*feeder, feeder->held_from())));
    held_from_ = earliest;
  }
  return *held_from_;
}

// A hold on a frame is one on all later frames, so of those that reach a stage, only the earliest goes on.
void CandidateNode::pass_on_hold(u64 from, u64 decision_frame) {
  hold_readers(from, decision_frame);
  for (CandidateNode* node : downstream_) {
    const u64 earliest = std::exchange(node->earliest_told_, kUnbounded);
    if (earliest != kUnbounded) node->hold_readers(node->earliest_that_waits_for(earliest), decision_frame);
  }
}

void CandidateNode::hold_readers(u64 from, u64 decision_frame) {
  for (CandidateNode* reader : readers_) {
    const u64 frame = reader->own_frame_of(*this, from);
    reader->note_hold(*this, frame, decision_frame);
    reader->earliest_told_ = std::min(reader->earliest_told_, frame);
  }
}

void CandidateNode::add_lacking(const FrameRange& frames, std::optional<u64> run) {
  blind_spots_.add({frames.times(schema_.stride), run}, ends_at_gap_);
}

void CandidateNode::add_blind(const FrameRange& frames, std::optional<u64> run) {
  blind_spots_.add_exactly({frames.times(schema_.stride), run});
}

void CandidateNode::find_blind_spots(const KernelResults& results, std::span<const Blindness> lost) {
  blind_spots_.clear();
  for (const Blindness& spot : feeders_.empty() ? lost : std::span<const Blindness>()) {
    blind_spots_.add(spot, ends_at_gap_);
    // A relayed run that falls silent still owes the candidates that were waiting for these frames.
    if (spot.run) add_lacking({first_due_from(spot.frames.first), spot.frames.first / schema_.stride}, spot.run);
  }
  for (const CandidateNode* feeder : feeders_) {
    for (const Blindness& spot : feeder->blind_spots()) blind_spots_.add(spot, ends_at_gap_);
  }
  add_own_blind_spots(results, !lost.empty());
  blind_spots_.merge();
}

}  // namespace sluice
