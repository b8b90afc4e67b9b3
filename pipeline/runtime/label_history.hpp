#pragma once

#include <bit>

#include "sluice/pipeline/runtime/block.hpp"

namespace sluice {

// The labels of the latest source frames. It takes no memory until a block has any.
class LabelHistory {
 public:
  explicit LabelHistory(u64 frames) : capacity_(std::bit_ceil(frames)) {}

  void remember(const Block& block) {
    if (labels_.empty() && block.labels.empty()) return;
    labels_.resize(capacity_);
    for (u64 index = 0; index < block.frames; ++index) {
      labels_[(block.first + index) & (capacity_ - 1)] =
          index < block.labels.size() ? block.labels[index] : FrameLabel{};
    }
  }

  [[nodiscard]] const FrameLabel& of(u64 frame) const {
    return labels_.empty() ? kNoLabel : labels_[frame & (capacity_ - 1)];
  }

 private:
  u64 capacity_;
  std::vector<FrameLabel> labels_;
};

}  // namespace sluice
