// Runs a span search's steps on its device.
#pragma once

#include "sluice/pipeline/engine/kernel_launcher.hpp"
#include "sluice/pipeline/spans/span_cutter.hpp"
#include "sluice/pipeline/spans/span_notes.hpp"

namespace sluice {

// Takes a SpanSearch through each span on its device, one step at a time.
class Stepper final : public SpanCutter {
 public:
  Stepper(const Plan& plan, const PlannedStage& stage, KernelLauncher& parallel, SpanNotes& notes, Control& control);

 private:
  bool search_span(const Window& span, Emitter& out) override;
  void step(const Window& span);
  void take_note();

  SpanSearch& search_;
  KernelLauncher& parallel_;
  SpanNotes& notes_;
  size_t place_in_notes_;
  Wait wait_;
  std::unique_ptr<Event> stepped_;
  Duration last_wait_{};
};

}  // namespace sluice
