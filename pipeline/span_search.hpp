// What a stage implements whose search of one span is too long for one launch.
#pragma once

#include "sluice/pipeline/stage.hpp"

namespace sluice {

class BandSource;

// A detector that takes seconds or hours over one span of frames. It works in short *steps*, between which the runtime
// shows its progress, saves it, or stops it.
//
// A farm gives its spans to different processes, so what it finds in one must not depend on the others, and it may
// only pass labels on.
//
// Its reach is one of those below. Its page, in shared memory, is `least_pieces` of `piece_bytes`.
class SpanSearch : public Finder {
 public:
  // A part of a span next to a break is searched with the frames beside it, which takes a span of history.
  static Reach reach_of(u64 span) { return {.history = span, .batch = span}; }
  // The reach of one that takes such a part as it is, as a short span. Its spans never overlap.
  static Reach disjoint_reach_of(u64 span) { return {.batch = span}; }
  // The reach of one that slides: each frame ends a span, once so many have come since the latest break.
  static Reach sliding_reach_of(u64 span) { return {.history = span - 1}; }
  [[nodiscard]] virtual bool slides() const { return false; }
  // After plan(): whether its frames are so wide that it would rather read them a band at a time.
  [[nodiscard]] virtual bool wants_bands() const { return false; }
  // It may then be told to. Its windows will have no samples.
  virtual void read_from(BandSource& /*source*/) {}

  // The window holds exactly one span. Its `begin` and `end` are the frames that no other span covers. This only
  // resets the progress: the device is first used by a step.
  virtual void open(const Window& span) = 0;
  [[nodiscard]] virtual bool finished() const = 0;
  // Puts the next step on the queue. The first after open() must not rely on what the scratch memory holds.
  virtual void start_step(const Work& work, std::span<std::byte> page) = 0;
  // Once the queue has done it.
  virtual void end_step(std::span<const std::byte> page) = 0;
  // Of the open span, from 0 to 1.
  [[nodiscard]] virtual double share_done() const = 0;
  // Between two steps: saves all that it knows of the open span, or loads it after open().
  virtual void keep_progress(Archive& state) = 0;
  // Emits what it found, settled at the span's last frame. If it has not finished, the run is being stopped.
  virtual void close(const Window& span, Emitter& out) = 0;
};

}  // namespace sluice
