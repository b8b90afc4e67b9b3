// Runs a span search's steps on its device.
#pragma once

#include <thread>

#include "sluice/pipeline/engine/kernel_launcher.hpp"
#include "sluice/pipeline/spans/span_cutter.hpp"
#include "sluice/pipeline/spans/span_notes.hpp"

namespace sluice {

// Takes a SpanSearch through each span on its device, one step at a time.
class Stepper final : public SpanCutter {
 public:
  Stepper(const Plan& plan, const PlannedStage& stage, KernelLauncher& parallel, SpanNotes& notes, Control& control)
      : SpanCutter(plan, stage, control),
        search_(*stage.span_search),
        parallel_(parallel),
        notes_(notes),
        place_in_notes_(notes.add_stage()),
        wait_(plan.run.wait),
        stepped_(plan.devices.on(stage.side())->make_event()) {}

 private:
  // On average half a nap is lost after each step, which is under 1% of it.
  static constexpr int kNapsInStep = 64;
  static constexpr Duration kShortestStepNap = std::chrono::microseconds(20);
  static constexpr Duration kLongestStepNap = std::chrono::milliseconds(5);

  bool search_span(const Window& span, Emitter& out) override {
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
  void step(const Window& span) {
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

  void take_note() {
    Archive state;
    search_.keep_progress(state);
    parallel_.keep(state);
    notes_.write(place_in_notes_, state.take());
    if (!search_.finished() || notes_.are_due()) notes_.pass_on();
  }

  SpanSearch& search_;
  KernelLauncher& parallel_;
  SpanNotes& notes_;
  size_t place_in_notes_;
  Wait wait_;
  std::unique_ptr<Event> stepped_;
  Duration last_wait_{};
};

}  // namespace sluice
