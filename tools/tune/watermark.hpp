// Follows the first source frame that may yet get a candidate. Candidates come in order of decision, not of frame.
#pragma once

#include <deque>

#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/system/guarded.hpp"

namespace sluice::tune {

class SinkWatermark {
 public:
  explicit SinkWatermark(const Plan& plan) {
    std::map<u32, u64> lateness;
    for (const PlannedStage& stage : plan.stages) {
      if (stage.transform != nullptr) continue;
      const Schema& schema = plan.catalog[stage.number];
      strides_.emplace_back(stage.emitting, schema.stride);
      u64 late = 0;
      for (const u32 feeder : stage.feeders) late = std::max(late, lateness[feeder]);
      const u64 span = saturating_mul(stage.traits.span_frames, schema.stride);
      for (const u64 frames : {span, schema.lookahead, schema.behind, stage.longest_wait})
        late = saturating_add(late, frames);
      margin_ = std::max(margin_, lateness[stage.number] = late);
    }
  }

  // On the executor's thread, which owns the stages.
  void advance(const TappedBlock& tapped) {
    u64 frame = tapped.block.first + tapped.block.frames;
    for (const auto& [stage, stride] : strides_) frame = std::min(frame, saturating_mul(stage->held_from(), stride));
    const auto steps = steps_.edit();
    if (!steps->empty() && steps->back().first == tapped.candidates) steps->pop_back();
    steps->emplace_back(tapped.candidates, Position{tapped.restarts, saturating_sub(frame, margin_)});
  }

  // On the sinks' thread, once it has had this many candidates.
  Position after(u64 candidates) {
    for (const auto steps = steps_.edit(); !steps->empty() && steps->front().first <= candidates; steps->pop_front())
      reached_ = steps->front().second;
    return reached_;
  }

 private:
  std::vector<std::pair<const EmittingStage*, u64>> strides_;
  u64 margin_ = 0;  // how late a candidate may come although no stage says that it holds one

  Guarded<std::deque<std::pair<u64, Position>>> steps_;  // each holds once the sinks have had that many candidates
  Position reached_;
};

}  // namespace sluice::tune
