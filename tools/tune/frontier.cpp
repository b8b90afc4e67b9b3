#include "sluice/tools/tune/frontier.hpp"

namespace sluice::tune {

Frontier::Frontier(const Plan& plan) {
  std::map<u32, u64> lateness;
  for (const PlannedStage& stage : plan.stages) {
    if (stage.transform != nullptr) continue;
    const Schema& schema = plan.catalog[stage.number];
    holders_.push_back({stage.emitting, schema.stride});
    u64 late = 0;
    for (const u32 feeder : stage.feeders) late = std::max(late, lateness[feeder]);
    const u64 span = saturating_mul(stage.traits.span_frames, schema.stride);
    for (const u64 frames : {span, schema.lookahead, schema.behind, stage.longest_wait})
      late = saturating_add(late, frames);
    margin_ = std::max(margin_, lateness[stage.number] = late);
  }
}

void Frontier::advance(const TappedBlock& tapped) {
  u64 frame = tapped.block.first + tapped.block.frames;
  for (const Holder& holder : holders_)
    frame = std::min(frame, saturating_mul(holder.stage->held_from(), holder.stride));
  const std::scoped_lock lock(mutex_);
  if (!steps_.empty() && steps_.back().first == tapped.candidates) steps_.pop_back();
  steps_.emplace_back(tapped.candidates, Position{tapped.restarts, saturating_sub(frame, margin_)});
}

Position Frontier::after(u64 candidates) {
  const std::scoped_lock lock(mutex_);
  for (; !steps_.empty() && steps_.front().first <= candidates; steps_.pop_front()) reached_ = steps_.front().second;
  return reached_;
}

}  // namespace sluice::tune
