// The frames that a dump can still reach back to.
#pragma once

#include <algorithm>
#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstring>
#include <deque>

#include "sluice/kernels/device/device.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

// The latest frames, in a ring that one thread appends to without waiting, locking or allocating.
// A frame's `offset` is the number of frames appended before it.
class History {
 public:
  // From a position up to `end`: frames that are held from `offset` on, or frames that are lost.
  struct Stretch {
    u64 end = kUnbounded;
    std::optional<Loss> loss;
    u64 offset = 0;
    std::optional<Loss> next{};  // what follows held frames
  };

  // The oldest `headroom` frames are no longer found, so that a reader does not begin right under the appender.
  History(u64 frame_bytes, u64 capacity, u64 headroom)
      : frame_bytes_(frame_bytes),
        capacity_(capacity),
        headroom_(headroom),
        ring_(open_cpu()->allocate(capacity * frame_bytes)),
        new_segments_(std::min(capacity, kMostNewSegments)) {}

  static u64 bytes_for(u64 frame_bytes, u64 capacity) {
    return saturating_add(saturating_mul(frame_bytes, capacity),
                          std::min(capacity, kMostNewSegments) * sizeof(Segment));
  }

  // For the appender. `fill(to, skip, count)` gives `count` of the frames, after the first `skip`.
  // Where the reader is in the way, the new frames are left out.
  template <class Fill>
  void append(Position first, u64 frames, const Fill& fill) {
    const u64 offset = appended_.load(std::memory_order_relaxed);
    const bool follows = offset != 0 && first == appended_end_;
    // With read(), this is Dekker's exclusion: at least one of the two sees the other's store.
    claimed_.store(offset + frames);
    if (pinned_.load() < saturating_sub(offset + frames, capacity_) ||
        (!follows && !new_segments_.push({first, appended_end_, offset, cause_of_jump(first, offset)}))) {
      claimed_.store(offset);
      left_out_.store(true, std::memory_order_relaxed);
      return;
    }
    in_two_parts(offset, frames, fill);
    appended_end_ = {first.restarts, first.frame + frames};
    left_out_.store(false, std::memory_order_relaxed);
    appended_.store(offset + frames, std::memory_order_release);
  }

  // For one reader at a time. Returns false if they have been overwritten.
  bool read(u64 offset, u64 frames, std::byte* to) {
    pinned_.store(offset);
    const bool held = offset >= saturating_sub(claimed_.load(), capacity_);
    if (held) {
      in_two_parts(offset, frames, [&](const std::byte* from, u64 skip, u64 count) {
        std::memcpy(to + (skip * frame_bytes_), from, count * frame_bytes_);
      });
    }
    pinned_.store(kUnbounded);
    return held;
  }

  // Readers must hold a lock of their own, and see the ring as of the last refresh().

  void refresh() {
    seen_ = appended_.load(std::memory_order_acquire);
    for (; new_segments_.read_available() > 0 && new_segments_.front().offset < seen_; new_segments_.pop()) {
      if (!segments_.empty()) segments_.back().frames = new_segments_.front().offset - segments_.back().offset;
      segments_.push_back(new_segments_.front());
    }
    if (segments_.empty()) return;
    segments_.back().frames = seen_ - segments_.back().offset;
    const u64 oldest = saturating_sub(seen_, capacity_ - headroom_);
    while (segments_.front().offset + segments_.front().frames <= oldest) segments_.pop_front();
    if (Segment& front = segments_.front(); front.offset < oldest) {
      front.first.frame += oldest - front.offset;
      front.frames -= oldest - front.offset;
      front.offset = oldest;
      front.previous_end = front.first;
    }
  }

  // Nothing more will be appended.
  void close() { closed_ = true; }

  [[nodiscard]] Position end() const { return segments_.empty() ? Position{} : segments_.back().end(); }
  // Whether it is known what became of all frames before this one.
  [[nodiscard]] bool has_passed(Position position) const { return closed_ || end() >= position; }

  // The latest `frames` or fewer, as far back as the latest restart.
  [[nodiscard]] Extent latest(u64 frames) const {
    const u64 offset = saturating_sub(seen_, frames);
    const auto segment = std::ranges::partition_point(segments_, [&](const Segment& one) {
      return one.first.restarts < end().restarts || one.offset + one.frames <= offset;
    });
    if (segment == segments_.end()) return {};
    return {segment->first.frame + saturating_sub(offset, segment->offset), end().frame};
  }

  // Whether `frames` more would overwrite none at or after this position.
  [[nodiscard]] bool has_room(u64 frames, Position kept) const {
    const auto segment = first_reaching(kept);
    if (segment == segments_.end()) return true;
    const u64 offset = segment->offset + (kept > segment->first ? kept.frame - segment->first.frame : 0);
    return seen_ + frames <= offset + capacity_;
  }

  [[nodiscard]] Stretch find(Position from) const {
    const auto frame_of = [&](Position later) { return later.restarts == from.restarts ? later.frame : kUnbounded; };
    const auto segment = first_reaching(from);
    if (segment == segments_.end()) return {.loss = cause_of_end()};
    if (from < segment->previous_end) return {frame_of(segment->previous_end), Loss::too_slow};
    if (from < segment->first) return {frame_of(segment->first), segment->cause};
    return {segment->end().frame, std::nullopt, segment->offset + from.frame - segment->first.frame,
            segment + 1 == segments_.end() ? cause_of_end() : (segment + 1)->cause};
  }

 private:
  static constexpr u64 kMostNewSegments = 16384;

  // Consecutive frames.
  struct Segment {
    Position first;
    Position previous_end;
    u64 offset = 0;
    Loss cause{};  // of the frames between those two
    u64 frames = 0;

    [[nodiscard]] Position end() const { return {first.restarts, first.frame + frames}; }
  };

  template <class Copy>
  void in_two_parts(u64 offset, u64 frames, const Copy& copy) {
    const u64 place = offset % capacity_;
    const u64 straight = std::min(frames, capacity_ - place);
    copy(ring_.get() + (place * frame_bytes_), 0, straight);
    if (straight < frames) copy(ring_.get(), straight, frames - straight);
  }

  [[nodiscard]] Loss cause_of_jump(Position to, u64 offset) const {
    if (left_out_.load(std::memory_order_relaxed)) return Loss::too_slow;
    if (offset == 0) return Loss::start;
    return to.restarts != appended_end_.restarts ? Loss::restart : Loss::gap;
  }

  [[nodiscard]] Loss cause_of_end() const {
    if (!closed_) return Loss::not_come_yet;
    return left_out_.load(std::memory_order_relaxed) ? Loss::too_slow : Loss::end;
  }

  [[nodiscard]] std::deque<Segment>::const_iterator first_reaching(Position position) const {
    return std::ranges::upper_bound(segments_, position, {}, &Segment::end);
  }

  const u64 frame_bytes_;
  const u64 capacity_;
  const u64 headroom_;
  Memory ring_;

  boost::lockfree::spsc_queue<Segment> new_segments_;
  std::atomic<u64> claimed_ = 0;
  std::atomic<u64> appended_ = 0;
  std::atomic<u64> pinned_ = kUnbounded;
  std::atomic<bool> left_out_ = false;
  Position appended_end_;

  std::deque<Segment> segments_;
  u64 seen_ = 0;
  bool closed_ = false;
};

}  // namespace sluice::dumps
