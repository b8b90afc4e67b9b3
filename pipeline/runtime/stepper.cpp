#include "sluice/pipeline/runtime/stepper.hpp"

#include <fmt/format.h>

#include <thread>

namespace sluice {
namespace {

// On average half a nap is lost after each step, which is under 1% of it.
constexpr int kNapsInStep = 64;
constexpr Duration kShortestStepNap = std::chrono::microseconds(20);
constexpr Duration kLongestStepNap = std::chrono::milliseconds(5);

}  // namespace

Stepper::Stepper(const Plan& plan, const PlannedStage& stage, ParallelPart& parallel, SpanNotes& notes,
                 Control& control)
    : stage_(stage),
      search_(dynamic_cast<SpanSearch&>(*stage.detector)),
      parallel_(parallel),
      notes_(notes),
      place_in_notes_(notes.add_stage()),
      control_(control),
      span_frames_(stage.reach.history + (search_.slides() ? 1 : 0)),
      frame_bytes_(plan.edges[stage.input].stream.frame_bytes()),
      stride_(plan.edges[stage.input].stride),
      is_live_(plan.source_info.live),
      wait_(plan.run.wait),
      stepped_(plan.devices.on(stage.side())->make_event()) {}

// A window reaches a whole batch back unless its segment began since. So one that starts inside a batch starts with
// a head, which no earlier window had frames enough to search.
bool Stepper::search(const Window& window, Emitter& out) {
  if (search_.slides()) {
    slide(window, out);
    return false;
  }
  waiting_first_ = window.first;
  waiting_frames_ = window.frames < span_frames_ ? window.frames : 0;
  if (window.frames < span_frames_) return false;
  const bool has_head = window.first % span_frames_ != 0;
  for (u64 begin = has_head ? window.first : window.begin; begin < window.end;) {
    const u64 first = std::min(begin, window.end - span_frames_);
    // A head that ends where its segment does is the tail too.
    const u64 end = first + span_frames_ == window.end ? window.end : begin - (begin % span_frames_) + span_frames_;
    search_span({window.samples + ((first - window.first) * frame_bytes_), first, span_frames_, begin, end}, out);
    begin = end;
  }
  return has_head;
}

void Stepper::slide(const Window& window, Emitter& out) {
  for (u64 frame = window.begin; frame < window.end; ++frame) {
    if (frame + 1 < window.first + span_frames_) {
      ++passed_frames_;
      continue;
    }
    const u64 first = frame + 1 - span_frames_;
    search_span({window.samples + ((first - window.first) * frame_bytes_), first, span_frames_, frame, frame + 1}, out);
  }
}

void Stepper::search_span(const Window& span, Emitter& out) {
  const u64 own_frames = span.end - span.begin;
  if (must_stop()) {
    cut_frames_ += own_frames;
    return;
  }
  has_searched_ = true;
  span_first_ = span.first;
  search_.open(span);
  if (const std::string_view note = notes_.begin_span(place_in_notes_); !note.empty()) {
    Archive state(note);
    search_.keep_progress(state);
    parallel_.keep(state);
  }
  while (!search_.finished()) {
    step(span);
    show_progress(search_.share_done() * static_cast<double>(own_frames));
    if (search_.finished() || must_stop()) break;
    if (notes_.are_due()) take_note();
  }
  if (notes_.are_wanted()) take_note();
  (search_.finished() ? passed_frames_ : cut_frames_) += own_frames;
  if (search_.finished()) show_progress(0);
  search_.close(span, out);
}

// Queue::finish() would spin for the whole step.
void Stepper::step(const Window& span) {
  search_.start_step(parallel_.work_on(span), parallel_.span_page());
  parallel_.queue().record(*stepped_);
  Patience patience(wait_);
  while (!stepped_->reached()) {
    if (patience.poll_again()) continue;
    const Duration expected = std::max(last_wait_, patience.waited());
    std::this_thread::sleep_for(std::clamp(expected / kNapsInStep, kShortestStepNap, kLongestStepNap));
  }
  last_wait_ = patience.waited();
  search_.end_step(parallel_.span_page());
}

void Stepper::take_note() {
  Archive state;
  search_.keep_progress(state);
  parallel_.keep(state);
  notes_.write(place_in_notes_, state.take());
  if (!search_.finished() || notes_.are_due()) notes_.pass_on();
}

void Stepper::show_progress(double open_frames) {
  frames_searched_.store((static_cast<double>(passed_frames_) + open_frames) * static_cast<double>(stride_),
                         std::memory_order_relaxed);
}

void Stepper::interrupt() {
  passed_frames_ += std::exchange(waiting_frames_, 0);
  if (cut_frames_ == 0) show_progress(0);
}

void Stepper::keep(Archive& state) {
  state(has_searched_, passed_frames_, waiting_first_, waiting_frames_);
  show_progress(0);
}

void Stepper::warn_of_omissions() {
  if (cut_frames_ != 0) {
    control_.warn(fmt::format("stage '{}' was stopped before it had searched its last {} frames in full", stage_.name,
                              cut_frames_));
  } else if (!has_searched_) {
    control_.warn(fmt::format("stage '{}' searched nothing: it needs {} frames with no gap, and {}", stage_.name,
                              span_frames_, must_stop() ? "was stopped before they came" : "never had so many"));
  }
}

}  // namespace sluice
