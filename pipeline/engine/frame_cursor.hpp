// Turns a stage's reach into the windows that it works on.
#pragma once

#include <algorithm>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

// How far one stage has come through the present gap-free segment of its input.
class FrameCursor {
 public:
  // No window has more than `most_frames` to produce.
  FrameCursor(const Reach& reach, u64 most_frames) : reach_(reach), most_frames_(most_frames) {}

  // Begins a segment. Returns the first frame that the stage will work on.
  u64 start(u64 input_first) {
    input_first_ = input_first;
    input_read_ = input_first;
    next_ = reach_.to_edges ? input_first / reach_.stride : ceil_div(input_first + reach_.history, reach_.stride);
    return next_;
  }

  // The work made possible by input up to `input_end`. If the segment ends there, nothing more is waited for.
  Window advance(u64 input_end, bool segment_ends) {
    const u64 ready = std::max(next_, frames_ready(input_end, segment_ends));
    drained_ = ready - next_ <= most_frames_;
    Window window{.begin = next_, .end = drained_ ? ready : whole_batches(next_ + most_frames_)};
    next_ = window.end;
    if (reach_.accumulates) {
      window.first = input_read_;
      window.frames = input_end - input_read_;
      window.starts_segment = input_read_ == input_first_;
      input_read_ = input_end;
    } else if (window.begin != window.end) {
      const u64 centre = whole_batches(window.begin) * reach_.stride;
      window.first = std::max(input_first_, saturating_sub(centre, reach_.history));
      window.frames = std::min(reach_.last_input_for(window.end - 1) - reach_.delay + 1, input_end) - window.first;
    }
    return window;
  }

  // Whether the latest window took all that was ready. Only the end of a segment can leave more.
  [[nodiscard]] bool drained() const { return drained_; }

  void keep(Archive& state) { state(input_first_, input_read_, next_); }

 private:
  [[nodiscard]] u64 whole_batches(u64 frames) const {
    return reach_.batch == 1 ? frames : frames - (frames % reach_.batch);
  }

  [[nodiscard]] u64 frames_ready(u64 input_end, bool segment_ends) const {
    if (segment_ends && reach_.to_edges) return input_end > input_first_ ? ceil_div(input_end, reach_.stride) : 0;
    const u64 awaited = reach_.lookahead + (segment_ends ? 0 : reach_.delay);
    const u64 complete = ceil_div(saturating_sub(input_end, awaited), reach_.stride);
    return segment_ends ? complete : whole_batches(complete);
  }

  Reach reach_;
  u64 most_frames_;
  u64 input_first_ = 0;
  u64 input_read_ = 0;
  u64 next_ = 0;
  bool drained_ = true;
};

}  // namespace sluice
