#pragma once

#include <algorithm>

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// How far one stage has come through the present gap-free segment of its input.
class FrameCursor {
 public:
  FrameCursor(const Reach& reach, bool needs_whole_reach) : reach_(reach), needs_whole_reach_(needs_whole_reach) {}

  // Begins a segment. Returns the first frame that the stage will work on.
  u64 start(u64 input_first) {
    input_first_ = input_first;
    next_ = needs_whole_reach_ ? ceil_div(input_first + reach_.history, reach_.stride) : input_first;
    return next_;
  }

  // The work made possible by input up to `input_end`. If the segment ends there, look-ahead is not waited for.
  Window advance(u64 input_end, bool segment_ends) {
    const u64 lookahead = segment_ends && !needs_whole_reach_ ? 0 : reach_.lookahead;
    Window window{.begin = next_, .end = next_};
    if (input_end > lookahead) window.end = std::max(next_, ceil_div(input_end - lookahead, reach_.stride));
    if (window.empty()) return window;

    const u64 centre = window.begin * reach_.stride;
    window.first = centre - std::min(reach_.history, centre - input_first_);
    window.frames = ((window.end - 1) * reach_.stride) + lookahead + 1 - window.first;
    next_ = window.end;
    return window;
  }

 private:
  Reach reach_;
  bool needs_whole_reach_;
  u64 input_first_ = 0;
  u64 next_ = 0;
};

}  // namespace sluice
