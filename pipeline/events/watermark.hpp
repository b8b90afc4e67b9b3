// Decides when a combiner's frames are complete.
#pragma once

#include <deque>
#include <queue>
#include <utility>

#include "sluice/pipeline/combiner.hpp"

namespace sluice {

// How far a combiner may go, and the decision frame of each of its frames.
//
// A frame is *due* at the source frame by which every input has searched it. A *hold* on it, or on an earlier frame,
// puts that off until the hold ends, but by no more than the longest wait. None of these depends on blocks.
// A frame that is decided while it is still held is *overdue*, and the input that holds it counts as blind there.
class Watermark {
 public:
  // `due` is at least the last source frame of its argument, and never falls.
  Watermark(Combiner& combiner, u64 stride, u64 longest_wait, std::function<u64(u64)> due)
      : combiner_(combiner), stride_(stride), longest_wait_(longest_wait), due_(std::move(due)) {}

  [[nodiscard]] u64 decided_end() const { return decided_end_; }

  void receive(u64 source_first, u64 source_end) {
    if (source_first != received_end_) absences_.push_back({received_end_ / stride_, ceil_div(source_first, stride_)});
    received_end_ = source_end;
  }

  // The source frames of this segment that every input has searched. Windows along time leave out some at each end.
  void limit_to(const FrameRange& searched) { whole_ = {ceil_div(searched.first, stride_), searched.end / stride_}; }

  // The frames that were found overdue in the lane that ended last.
  [[nodiscard]] std::span<const FrameRange> overdue() const { return lately_overdue_; }
  void end_lane() {
    lately_overdue_.swap(overdue_);
    overdue_.clear();
  }

  // Notes a hold by this input that has ended.
  void hold(u32 stage, u64 from, u64 decision_frame) {
    const u64 due = due_(from);
    if (decision_frame > due) holds_.emplace(from, decision_frame);
    if (decision_frame > saturating_add(due, longest_wait_)) note_overdue(stage, from, decision_frame);
  }
  // Notes, for the next advance(), a hold that goes on past this source frame.
  void hold_on(u32 stage, u64 from, u64 source_end) {
    if (from == kUnbounded) return;
    still_held_from_ = std::min(still_held_from_, from);
    note_overdue(stage, from, source_end);
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 frame) {
    combiner_.note_pulse(candidate, fields);
    const bool late = frame < decided_end_ || overdue_at(frame) < candidate.decision_frame;
    late ? combiner_.count_late() : combiner_.take(candidate, fields, frame);
  }

  // Decides all that is decided before this source frame.
  void advance(u64 source_end, Emitter& out) {
    const u64 held_from = std::exchange(still_held_from_, kUnbounded);
    const u64 due_end = end_of_due(source_end);
    const u64 end =
        held_from >= due_end ? due_end : std::max(held_from, end_of_due(saturating_sub(source_end, longest_wait_)));
    held_from_ = held_from;
    steps_.assign(1, Hold{0, steps_.back().second});
    for (; !holds_.empty() && holds_.top().first < end; holds_.pop()) {
      if (holds_.top().second > steps_.back().second) steps_.push_back(holds_.top());
    }
    decide_until(end, out);
  }

  // For the frames of the latest advance().
  [[nodiscard]] u64 decision_frame_of(u64 frame) const {
    if (frame >= held_from_) return overdue_at(frame);
    const u64 released = std::prev(std::ranges::upper_bound(steps_, frame, {}, &Hold::first))->second;
    return std::clamp(released, due_(frame), overdue_at(frame));
  }

  // The inputs have been interrupted already.
  void interrupt(const Break& cause, u64 source_end, Emitter& out) {
    decide_until(ceil_div(source_end, stride_), out);
    combiner_.interrupt(cause, out);
    while (!holds_.empty()) holds_.pop();
    steps_.assign(1, Hold{});
    absences_.clear();
    if (cause.kind == Break::Kind::restart) decided_end_ = received_end_ = 0;
  }

  void keep(Archive& state) { state(received_end_, decided_end_, held_from_, whole_, absences_, holds_, steps_); }

 private:
  using Hold = std::pair<u64, u64>;  // the first frame held, and the decision frame that ends it

  [[nodiscard]] u64 overdue_at(u64 frame) const { return saturating_add(due_(frame), longest_wait_); }

  void note_overdue(u32 stage, u64 from, u64 held_until) {
    const u64 end = end_of_due(saturating_sub(held_until, longest_wait_));
    if (end > std::max(from, decided_end_))
      combiner_.note_blindness(stage, {overdue_.emplace_back(FrameRange{from, end})});
  }

  // The first undecided frame that is not due before this source frame.
  [[nodiscard]] u64 end_of_due(u64 source_end) const {
    u64 low = decided_end_;
    for (u64 high = source_end / stride_; low < high;) {
      // Most often all is due that has come, so the first look is at the last frame.
      const u64 middle = high == source_end / stride_ ? high - 1 : low + ((high - low) / 2);
      due_(middle) < source_end ? low = middle + 1 : high = middle;
    }
    return low;
  }

  void decide_until(u64 end, Emitter& out) {
    while (decided_end_ < end) {
      while (!absences_.empty() && absences_.front().end <= decided_end_) absences_.pop_front();
      const FrameRange next = absences_.empty() ? FrameRange{received_end_ / stride_, kUnbounded} : absences_.front();
      const bool came = decided_end_ >= whole_.first && decided_end_ < std::min(next.first, whole_.end);
      u64 change = end;
      for (const u64 edge : {next.first, next.end, whole_.first, whole_.end}) {
        if (edge > decided_end_) change = std::min(change, edge);
      }
      decided_end_ = change;
      came ? combiner_.settle(decided_end_, out) : combiner_.pass_over(decided_end_, out);
    }
  }

  Combiner& combiner_;
  u64 stride_;
  u64 longest_wait_;  // in source frames
  std::function<u64(u64)> due_;

  u64 received_end_ = 0;  // in source frames
  u64 decided_end_ = 0;
  u64 held_from_ = kUnbounded;
  u64 still_held_from_ = kUnbounded;
  std::vector<FrameRange> overdue_;
  std::vector<FrameRange> lately_overdue_;
  FrameRange whole_;
  std::deque<FrameRange> absences_;
  std::priority_queue<Hold, std::vector<Hold>, std::greater<>> holds_;  // that have ended
  std::vector<Hold> steps_{Hold{}};  // of those, each that ended later than all on earlier frames
};

}  // namespace sluice
