// Remembers the event numbers and timestamps of recent frames.
#pragma once

#include <algorithm>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/block.hpp"

namespace sluice {

// The labels of the block being retired, and of the source frames before it.
class LabelHistory {
 public:
  // `frames` is a power of two, or 0 for a stream with no labels.
  explicit LabelHistory(u64 frames) : earlier_(frames) {}

  void enter(const Block& block) { block_ = &block; }

  // Before the block goes back to the ring.
  void leave() {
    const Block& block = *block_;
    block_ = nullptr;
    any_seen_ = any_seen_ || !block.labels.empty();
    if (!any_seen_) return;
    for (u64 index = saturating_sub(block.frames, earlier_.size()); index < block.frames; ++index) {
      earlier_[(block.first + index) & (earlier_.size() - 1)] = label_in(block, index);
    }
  }

  // For frames that never came.
  void pass_over(u64 first, u64 frames) {
    for (u64 index = 0; any_seen_ && index < std::min<u64>(frames, earlier_.size()); ++index)
      earlier_[(first + index) & (earlier_.size() - 1)] = kNoLabel;
  }

  [[nodiscard]] const FrameLabel& of(u64 frame) const {
    if (earlier_.empty()) return kNoLabel;
    if (block_ != nullptr && frame >= block_->first) return label_in(*block_, frame - block_->first);
    return earlier_[frame & (earlier_.size() - 1)];
  }

  void keep(Archive& state) {
    state(any_seen_);
    if (any_seen_) state(earlier_);
  }

 private:
  static const FrameLabel& label_in(const Block& block, u64 index) {
    return index < block.labels.size() ? block.labels[index] : kNoLabel;
  }

  std::vector<FrameLabel> earlier_;
  const Block* block_ = nullptr;
  bool any_seen_ = false;
};

}  // namespace sluice
