// Decides which spans a span search works on.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Cuts a SpanSearch's windows into spans, and keeps count of those that were searched.
//
// Unless they slide, spans are whole batches. Of a batch that a break cuts short, the *head* of a segment is searched
// with the frames after it, and the *tail* with those before, unless the spans are disjoint.
class SpanCutter : Immovable {
 public:
  SpanCutter(const Plan& plan, const PlannedStage& stage, Control& control);
  virtual ~SpanCutter() = default;

  // The window's lane is the oldest in flight, so its samples stay where they are. Returns whether it searched a head.
  bool search(const Window& window, Emitter& out);
  // At the end of each segment.
  void interrupt();
  // Between two blocks.
  void keep(Archive& state);
  // At the end of the run.
  void warn_of_omissions();
  void fail_at_end(const std::string& cause) { control_.fail_at_end(cause); }

  [[nodiscard]] u64 span_frames() const { return span_frames_; }
  // Of the latest span.
  [[nodiscard]] u64 span_first() const { return span_first_; }
  // The first frame of a head that waits for more, or else kUnbounded.
  [[nodiscard]] u64 held_from() const { return waiting_frames_ == 0 ? kUnbounded : waiting_first_; }
  // The source frames of the spans that a stop cut short, or kept from beginning.
  [[nodiscard]] u64 frames_cut_short() const { return cut_frames_ * stride_; }
  // For any thread: the source frames that its work so far amounts to.
  [[nodiscard]] double frames_searched() const { return frames_searched_.load(std::memory_order_relaxed); }

 protected:
  // Emits what the span holds. Returns false if a stop cut it short.
  virtual bool search_span(const Window& span, Emitter& out) = 0;
  void show_progress(double open_frames);
  [[nodiscard]] bool must_stop() const { return control_.aborted() || (control_.stop_requested() && !is_live_); }

 private:
  void slide(const Window& window, Emitter& out);
  void cut_disjoint(const Window& window, Emitter& out);
  void take_span(const Window& window, u64 first, u64 begin, u64 end, Emitter& out);

  const PlannedStage& stage_;
  Control& control_;
  bool slides_;
  u64 span_frames_;
  u64 frame_bytes_;
  u64 stride_;
  bool is_live_;
  u64 span_first_ = 0;

  bool has_searched_ = false;
  u64 passed_frames_ = 0;  // of the spans that have finished, and of segments too short for one
  u64 waiting_first_ = 0;
  u64 waiting_frames_ = 0;  // of a segment that is not yet as long as a span
  u64 cut_frames_ = 0;
  std::atomic<double> frames_searched_ = 0;
};

}  // namespace sluice
