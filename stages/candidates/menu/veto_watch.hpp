// Keeps the state of a menu's vetoes from frame to frame.
#pragma once

#include "sluice/stages/candidates/coverage.hpp"
#include "sluice/stages/candidates/menu/line_logic.hpp"

namespace sluice {

// Follows what a menu's vetoes must know beside a frame's own candidates: which pulses are high, and which inputs are
// blind. Both stay the same from one *edge* to the next.
class VetoWatch {
 public:
  struct Pulse {
    FrameRange high;  // in the menu's frames
    u64 feed = 0;
    u64 frame = 0;  // of its candidate
    u64 cell = 0;
    std::vector<Number> fields;

    void keep(Archive& state) { state(high, feed, frame, cell, fields); }
  };

  explicit VetoWatch(size_t feeds = 0) : blind_(feeds) {}

  [[nodiscard]] u64 next_edge() const { return next_edge_; }

  void add(Pulse pulse) {
    next_edge_ = std::min(next_edge_, pulse.high.first);
    coming_.push_back(std::move(pulse));
    std::ranges::push_heap(coming_, std::greater{}, first_of);
  }

  void add_blindness(size_t feed, const FrameRange& frames) {
    next_edge_ = std::min(next_edge_, frames.first);
    blind_[feed].add(frames.first, frames.end);
  }

  // Tells the logic how things stand in this frame.
  void advance_to(u64 frame, LineLogic& logic) {
    if (frame < next_edge_) return;
    for (; !coming_.empty() && first_of(coming_.front()) <= frame; coming_.pop_back()) {
      std::ranges::pop_heap(coming_, std::greater{}, first_of);
      count(high_.emplace_back(std::move(coming_.back())), 1, logic);
      std::ranges::push_heap(high_, std::greater{}, end_of);
    }
    for (; !high_.empty() && end_of(high_.front()) <= frame; high_.pop_back()) {
      std::ranges::pop_heap(high_, std::greater{}, end_of);
      count(high_.back(), -1, logic);
    }
    next_edge_ = std::min(coming_.empty() ? kUnbounded : first_of(coming_.front()),
                          high_.empty() ? kUnbounded : end_of(high_.front()));
    for (size_t feed = 0; feed < blind_.size(); ++feed) {
      logic.set_blind(feed, blind_[feed].touches(frame, frame));
      next_edge_ = static_cast<u64>(std::min<u128>(next_edge_, blind_[feed].next_edge_after(frame)));
    }
    logic.find_quiet_lines();
  }

  // For a logic that has counted no pulse yet.
  void introduce(LineLogic& logic) {
    for (const Pulse& pulse : high_) count(pulse, 1, logic);
    next_edge_ = 0;
  }

  // Nothing lasts over a break.
  void clear(LineLogic& logic) {
    for (const Pulse& pulse : high_) count(pulse, -1, logic);
    *this = VetoWatch(blind_.size());
  }

  void keep(Archive& state) {
    state(coming_, high_);
    for (Coverage& frames : blind_) state(frames);
  }

 private:
  static u64 first_of(const Pulse& pulse) { return pulse.high.first; }
  static u64 end_of(const Pulse& pulse) { return pulse.high.end; }
  static void count(const Pulse& pulse, i64 change, LineLogic& logic) {
    logic.count_high(pulse.feed, pulse.frame, pulse.cell, pulse.fields.data(), change);
  }

  std::vector<Pulse> coming_;    // a heap, by first frame
  std::vector<Pulse> high_;      // a heap, by end
  std::vector<Coverage> blind_;  // by feed
  u64 next_edge_ = 0;
};

}  // namespace sluice
