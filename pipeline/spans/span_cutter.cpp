#include "sluice/pipeline/spans/span_cutter.hpp"

#include <fmt/format.h>

#include <utility>

namespace sluice {

SpanCutter::SpanCutter(const Plan& plan, const PlannedStage& stage, Control& control)
    : stage_(stage),
      control_(control),
      slides_(stage.span_search->slides()),
      span_frames_(slides_ ? stage.reach.history + 1 : stage.reach.batch),
      frame_bytes_(plan.edges[stage.input].stream.frame_bytes()),
      stride_(plan.edges[stage.input].stride),
      is_live_(plan.source_info.live) {}

// A window reaches a whole batch back unless its segment began since. So one that starts inside a batch starts with
// a head, which no earlier window had frames enough to search.
bool SpanCutter::search(const Window& window, Emitter& out) {
  if (slides_) {
    slide(window, out);
    return false;
  }
  if (stage_.reach.history == 0) {
    cut_disjoint(window, out);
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
    take_span(window, first, begin, end, out);
    begin = end;
  }
  return has_head;
}

void SpanCutter::slide(const Window& window, Emitter& out) {
  for (u64 frame = window.begin; frame < window.end; ++frame) {
    if (frame + 1 < window.first + span_frames_) {
      ++passed_frames_;
      continue;
    }
    take_span(window, frame + 1 - span_frames_, frame, frame + 1, out);
  }
}

void SpanCutter::cut_disjoint(const Window& window, Emitter& out) {
  for (u64 begin = window.begin; begin < window.end;) {
    const u64 end = std::min(begin - (begin % span_frames_) + span_frames_, window.end);
    take_span(window, begin, begin, end, out);
    begin = end;
  }
}

void SpanCutter::take_span(const Window& window, u64 first, u64 begin, u64 end, Emitter& out) {
  if (must_stop()) {
    cut_frames_ += end - begin;
    return;
  }
  has_searched_ = true;
  span_first_ = first;
  const std::byte* samples =
      window.samples == nullptr ? nullptr : window.samples + ((first - window.first) * frame_bytes_);
  const bool finished =
      search_span({samples, first, stage_.reach.history == 0 ? end - begin : span_frames_, begin, end}, out);
  (finished ? passed_frames_ : cut_frames_) += end - begin;
  if (finished) show_progress(0);
}

void SpanCutter::show_progress(double open_frames) {
  frames_searched_.store((static_cast<double>(passed_frames_) + open_frames) * static_cast<double>(stride_),
                         std::memory_order_relaxed);
}

void SpanCutter::interrupt() {
  passed_frames_ += std::exchange(waiting_frames_, 0);
  if (cut_frames_ == 0) show_progress(0);
}

void SpanCutter::keep(Archive& state) {
  state(has_searched_, passed_frames_, waiting_first_, waiting_frames_);
  show_progress(0);
}

void SpanCutter::warn_of_omissions() {
  if (cut_frames_ != 0) {
    control_.warn(fmt::format("stage '{}' was stopped before it had searched its last {} frames in full", stage_.name,
                              cut_frames_));
  } else if (!has_searched_) {
    const std::string cause =
        fmt::format("stage '{}' searched nothing: it needs {} frames with no gap, and {}", stage_.name, span_frames_,
                    control_.stopping() ? "was stopped before they came" : "never had so many");
    control_.stopping() ? control_.warn(cause) : control_.abort(Outcome::bad_input, cause);
  }
}

}  // namespace sluice
