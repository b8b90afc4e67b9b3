// Notes which frames could have fired. Those of nothing but NaNs cannot, so they are no live time and hold no signal.
#pragma once

#include <cmath>

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/stages/common/sample_values.hpp"

namespace sluice::tune {

// What is left of the source where a stage's detector reads it. Filters give only whole windows.
struct SearchedPart {
  u64 frames_before = 0;  // that it lacks after a break
  u64 frames_after = 0;   // and before one
  std::optional<Axis> record;

  static SearchedPart of(const Plan& plan, u32 stage) {
    const PlannedStage& detector = plan.detector_of(plan.numbered(stage));
    const PlannedEdge& edge = plan.edges[detector.absorbed.empty() ? detector.input : detector.absorbed.back().output];
    SearchedPart part{edge.made_from.history, saturating_sub(edge.made_from.lookahead, edge.stride - 1)};
    if (edge.stream.has_axis("sample")) part.record = edge.stream.axes[edge.stream.find_axis("sample")];
    return part;
  }

  // It is searched wherever either is.
  void join(const SearchedPart& other) {
    frames_before = std::min(frames_before, other.frames_before);
    frames_after = std::min(frames_after, other.frames_after);
    if (record && (!other.record || other.record->length > record->length)) record = other.record;
  }
};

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
    const Stretch whole{block.restarts, block.first, block.first + block.frames};
    extend(segments_, whole);
    if (is_hidden || !is_float(stream_.type) || stream_.packing) return extend(stretches_, whole);
    for (u64 frame = 0; frame < block.frames; ++frame) {
      if (!is_blank(block, frame)) extend(stretches_, {block.restarts, block.first + frame, block.first + frame + 1});
    }
  }

  [[nodiscard]] std::vector<Stretch> stretches(const SearchedPart& part = {}) const {
    std::vector<Stretch> searched;
    auto segment = segments_.begin();
    for (const auto& [restarts, first, end] : stretches_) {
      while (segment->restarts != restarts || segment->end < end) ++segment;
      const Stretch left{restarts, std::max(first, saturating_add(segment->first, part.frames_before)),
                         std::min(end, saturating_sub(segment->end, part.frames_after))};
      if (left.first < left.end) searched.push_back(left);
    }
    return searched;
  }

  // Frames on a GPU or on a farm's ranks cannot be looked at, so blank ones must be too few to matter.
  void refuse_if_hidden(u64 nans) const {
    if (hidden_frames_ == 0 || nans / values_ <= hidden_frames_ / 100) return;
    throw InputError(
        "over 1% of the samples are NaN, and the live time depends on how they lie; tune on one process, from a file "
        "or an array in host memory");
  }

 private:
  static void extend(std::vector<Stretch>& list, const Stretch& next) {
    if (list.empty() || list.back().restarts != next.restarts || list.back().end != next.first) list.push_back(next);
    list.back().end = next.end;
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
  std::vector<Stretch> segments_;   // between breaks
  std::vector<Stretch> stretches_;  // of those, between blank frames
};

}  // namespace sluice::tune
