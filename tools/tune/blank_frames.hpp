// Finds the frames that hold nothing but NaNs. They cannot fire, so they are no live time and can hold no signal.
#pragma once

#include <cmath>
#include <cstring>

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/source.hpp"

namespace sluice::tune {

class BlankFrames {
 public:
  BlankFrames() = default;
  explicit BlankFrames(const SourceInfo& source)
      : type_(source.stream.type),
        values_(source.stream.values()),
        may_be_blank_(is_float(type_) && !source.stream.packing),
        is_on_device_(source.lends_on_device) {}

  // The frames from `first` on, in this block, that are all blank or all not. Returns how many, and which.
  std::pair<u64, bool> run_from(const Block& block, u64 first) {
    const bool is_hidden = is_on_device_ || block.samples == nullptr;
    if (is_hidden) hidden_frames_ += block.frames - first;
    if (is_hidden || !may_be_blank_) return {block.frames - first, false};
    const bool blank = is_blank(block, first);
    u64 end = first + 1;
    while (end < block.frames && is_blank(block, end) == blank) ++end;
    return {end - first, blank};
  }

  // Frames on a GPU or on a farm's ranks cannot be looked at, so blank ones must be too few to matter.
  void refuse_if_hidden(u64 nans) const {
    if (hidden_frames_ == 0 || nans / values_ <= hidden_frames_ / 100) return;
    throw InputError(
        "over 1% of the samples are NaN, and the live time depends on how they lie; tune on one process, from a file "
        "or an array in host memory");
  }

 private:
  [[nodiscard]] bool is_blank(const Block& block, u64 frame) const {
    return visit_sample_type(type_, [&]<class T>(T sample) {
      for (u64 value = frame * values_; value < (frame + 1) * values_; ++value) {
        std::memcpy(&sample, block.samples + (value * sizeof(T)), sizeof(T));
        if (!std::isnan(static_cast<double>(sample))) return false;
      }
      return true;
    });
  }

  SampleType type_{};
  u64 values_ = 1;
  bool may_be_blank_ = false;
  bool is_on_device_ = false;
  u64 hidden_frames_ = 0;
};

}  // namespace sluice::tune
