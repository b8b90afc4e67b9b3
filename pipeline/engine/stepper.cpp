#include "sluice/pipeline/engine/stepper.hpp"

#include <thread>

namespace sluice {
namespace {

// On average half a nap is lost after each step, which is under 1% of it.
constexpr int kNapsInStep = 64;
constexpr Duration kShortestStepNap = std::chrono::microseconds(20);
constexpr Duration kLongestStepNap = std::chrono::milliseconds(5);

}  // namespace

Stepper::Stepper(const Plan& plan, const PlannedStage& stage, KernelLauncher& parallel, SpanNotes& notes,
                 Control& control)
    : SpanCutter(plan, stage, control),
      search_(*stage.span_search),
      parallel_(parallel),
      notes_(notes),
      place_in_notes_(notes.add_stage()),
      wait_(plan.run.wait),
      stepped_(plan.devices.on(stage.side())->make_event()) {}

bool Stepper::search_span(const Window& span, Emitter& out) {
  search_.open(span);
  if (const std::string_view note = notes_.begin_span(place_in_notes_); !note.empty()) {
    Archive state(note);
    search_.keep_progress(state);
    parallel_.keep(state);
  }
  while (!search_.finished()) {
    step(span);
    show_progress(search_.share_done() * static_cast<double>(span.end - span.begin));
    if (search_.finished() || must_stop()) break;
    if (notes_.are_due()) take_note();
  }
  if (notes_.are_wanted()) take_note();
  search_.close(span, out);
  return search_.finished();
}

// Queue::finish() would spin for the whole step.
void Stepper::step(const Window& span) {
  search_.start_step(parallel_.work_on(span), parallel_.span_page());
  parallel_.queue().record(*stepped_);
  Backoff backoff(wait_);
  while (!stepped_->reached()) {
    if (backoff.poll_again()) continue;
    const Duration expected = std::max(last_wait_, backoff.waited());
    std::this_thread::sleep_for(std::clamp(expected / kNapsInStep, kShortestStepNap, kLongestStepNap));
  }
  last_wait_ = backoff.waited();
  search_.end_step(parallel_.span_page());
}

void Stepper::take_note() {
  Archive state;
  search_.keep_progress(state);
  parallel_.keep(state);
  notes_.write(place_in_notes_, state.take());
  if (!search_.finished() || notes_.are_due()) notes_.pass_on();
}

}  // namespace sluice
