// The memory that holds a stream's latest block and its history.
#pragma once

#include <algorithm>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// One stream's recent frames on one device, contiguous so that a kernel sees a block with its overlap.
//
// Blocks are appended until the memory is used up; then the overlap is copied to the front. The capacity, twice
// the overlap and one block more than are in flight, keeps that from touching what any block in flight reads. A lone
// lane needs no spare block.
// With no overlap each lane has a place of its own.
class StreamBuffer {
 public:
  // With no memory, it can only show().
  StreamBuffer(const PlannedEdge& edge, Side side, u64 lanes, Memory memory)
      : memory_(std::move(memory)),
        frame_bytes_(edge.stream.frame_bytes()),
        block_frames_(edge.block_frames),
        overlap_(edge.overlap.on(side).value_or(0)),
        capacity_(edge.buffer_frames(side, lanes)) {}

  [[nodiscard]] bool has_memory() const { return memory_ != nullptr; }
  // Where a stream with no overlap keeps this lane's block.
  [[nodiscard]] std::byte* place_of(u64 lane) const { return memory_.get() + (lane * block_frames_ * frame_bytes_); }

  // Where to write the frames from `first` on.
  std::byte* append(u64 first, u64 frames, u64 lane, Queue& queue) {
    if (overlap_ == 0) {
      used_ = lane * block_frames_;
    } else if (used_ + frames > capacity_) {
      queue.copy(place_of(0), place_of(0) + ((used_ - overlap_) * frame_bytes_), overlap_ * frame_bytes_);
      used_ = overlap_;
    }
    std::byte* place = place_of(0) + (used_ * frame_bytes_);
    used_ += frames;
    show(place, first);
    return place;
  }

  // Stands for frames that lie elsewhere.
  void show(const std::byte* samples, u64 first) {
    latest_ = samples;
    latest_first_ = first;
  }

  // In place of append(), for frames lent on this device, of which `preceding` came before them with no gap.
  // They are copied only if their overlap does not lie right before them. Then they take the next of lanes + 1
  // regions, each of which holds a block with its overlap.
  void borrow(const std::byte* samples, u64 first, u64 frames, u64 preceding, Queue& queue) {
    const u64 kept = std::min(preceding, overlap_);
    adjoining_ = samples == lent_end_ ? adjoining_ : 0;
    lent_end_ = samples + (frames * frame_bytes_);
    if (adjoining_ < kept) {
      std::byte* place = place_of(0) + ((used_ + overlap_) * frame_bytes_);
      used_ = (used_ + overlap_ + block_frames_) % capacity_;
      queue.copy(place - (kept * frame_bytes_), at(first - kept), kept * frame_bytes_);
      queue.copy(place, samples, frames * frame_bytes_);
      samples = place;
    }
    adjoining_ += frames;
    show(samples, first);
  }

  // A frame of the latest block, or of the overlap before it.
  [[nodiscard]] const std::byte* at(u64 frame) const {
    return latest_ + (static_cast<i64>(frame - latest_first_) * static_cast<i64>(frame_bytes_));
  }

  // Before any block: makes the start of its memory stand for an overlap that a checkpoint holds.
  void resume(u64 first, u64 frames, bool borrows) {
    used_ = borrows ? overlap_ + block_frames_ : frames;
    show(place_of(0), first);
  }

  // At a gap: what was lent before it is no overlap for what follows.
  void forget_lent() { lent_end_ = nullptr; }

 private:
  Memory memory_;
  u64 frame_bytes_;
  u64 block_frames_;
  u64 overlap_;
  u64 capacity_;
  u64 used_ = 0;
  const std::byte* latest_ = nullptr;
  u64 latest_first_ = 0;
  const std::byte* lent_end_ = nullptr;
  u64 adjoining_ = 0;  // the lent frames that lie right before lent_end_
};

}  // namespace sluice
