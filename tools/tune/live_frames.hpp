// Notes which frames could have fired. Those of nothing but NaNs cannot, so they are no live time and hold no signal.
#pragma once

#include <cmath>

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/source.hpp"
#include "sluice/stages/common/sample_values.hpp"

namespace sluice::tune {

class LiveFrames {
 public:
  struct Stretch {
    u64 restarts;
    u64 first;
    u64 end;
  };

  explicit LiveFrames(const SourceInfo& source) : stream_(source.stream), is_on_device_(source.lends_on_device) {}

  void add(const Block& block) {
    const bool is_hidden = is_on_device_ || block.samples == nullptr;
    if (is_hidden) hidden_frames_ += block.frames;
    if (is_hidden || !is_float(stream_.type) || stream_.packing)
      return extend({block.restarts, block.first, block.first + block.frames});
    for (u64 frame = 0; frame < block.frames; ++frame) {
      if (!is_blank(block, frame)) extend({block.restarts, block.first + frame, block.first + frame + 1});
    }
  }

  [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }

  // Frames on a GPU or on a farm's ranks cannot be looked at, so blank ones must be too few to matter.
  void refuse_if_hidden(u64 nans) const {
    if (hidden_frames_ == 0 || nans / values_ <= hidden_frames_ / 100) return;
    throw InputError(
        "over 1% of the samples are NaN, and the live time depends on how they lie; tune on one process, from a file "
        "or an array in host memory");
  }

 private:
  void extend(const Stretch& next) {
    if (stretches_.empty() || stretches_.back().restarts != next.restarts || stretches_.back().end != next.first)
      stretches_.push_back(next);
    stretches_.back().end = next.end;
  }

  [[nodiscard]] bool is_blank(const Block& block, u64 frame) const {
    double value = NAN;
    for (u64 at = frame * values_; at < (frame + 1) * values_ && std::isnan(value); ++at)
      read_values(stream_, block.samples, at, {&value, 1});
    return std::isnan(value);
  }

  StreamInfo stream_;
  u64 values_ = stream_.values();
  bool is_on_device_;
  u64 hidden_frames_ = 0;
  std::vector<Stretch> stretches_;
};

}  // namespace sluice::tune
