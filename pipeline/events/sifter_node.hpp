// The nodes of stages that read candidates.
#pragma once

#include "sluice/pipeline/events/candidate_node.hpp"
#include "sluice/pipeline/events/watermark.hpp"
#include "sluice/pipeline/grouping.hpp"

namespace sluice {

// Runs a Sifter in step with its one feeder.
class SifterNode final : public CandidateNode {
 public:
  SifterNode(const NodeContext& context, const PlannedStage& stage) : CandidateNode(context, stage) {}

 private:
  void work(const Lane& /*lane*/, const KernelResults& results) override {
    set_searched_end(feeders()[0]->searched_end());
    if (!results.sides.empty()) stage().sifter->look_at(results.sides);
    if (grouper_ != nullptr) grouper_->note_open_hold(inputs_held_from());
    stage().sifter->settle(searched_end(), *this);
  }
  void take(const CandidateNode& /*feeder*/, const Candidate& candidate, std::span<const Number> fields,
            u64 settled_at) override {
    stage().sifter->take(candidate, fields, settled_at);
  }
  [[nodiscard]] u64 decided_at(u64 settled_at) const override { return feeders()[0]->decision_frame_of(settled_at); }

  Grouper* grouper_ = stage().grouper();
};

// Runs a Combiner as far as its Watermark allows.
class CombinerNode final : public CandidateNode {
 public:
  CombinerNode(const NodeContext& context, const PlannedStage& stage)
      : CandidateNode(context, stage),
        watermark_(*stage.combiner, schema().stride, stage.longest_wait,
                   [this](u64 frame) { return inputs_due(frame); }) {}

 private:
  void work(const Lane& lane, const KernelResults& /*results*/) override {
    const u64 stride = schema().stride;
    for (const CandidateNode* feeder : feeders()) {
      for (const auto& [frames, run] : feeder->blind_spots())
        stage().combiner->note_blindness(feeder->number(),
                                         {{frames.first / stride, ceil_div(frames.end, stride)}, run});
    }
    watermark_.limit_to(inputs_searched());
    if (!is_at_break()) advance(lane);
    watermark_.end_lane();
  }

  void advance(const Lane& lane) {
    if (lane.block != nullptr) watermark_.receive(lane.block->first, lane.block->first + lane.block->frames);
    for (const CandidateNode* feeder : feeders())
      watermark_.hold_on(feeder->number(), own_frame_of(*feeder, feeder->held_from()), lane.source_end);
    watermark_.advance(lane.source_end, *this);
    set_searched_end(watermark_.decided_end());
  }

  void take(const CandidateNode& feeder, const Candidate& candidate, std::span<const Number> fields,
            u64 /*settled_at*/) override {
    watermark_.take(candidate, fields, own_frame_of(feeder, stage().combiner->place_of(candidate, fields)));
  }
  void note_hold(const CandidateNode& feeder, u64 from, u64 decision_frame) override {
    watermark_.hold(feeder.number(), from, decision_frame);
  }
  void add_own_blind_spots(const KernelResults& /*results*/, bool /*has_losses*/) override {
    for (const FrameRange& frames : watermark_.overdue()) add_lacking(frames);
  }
  void end_segment(const Break& cause, u64 source_end) override { watermark_.interrupt(cause, source_end, *this); }
  void keep_own(Archive& state) override { state(watermark_); }
  [[nodiscard]] u64 decided_at(u64 settled_at) const override { return watermark_.decision_frame_of(settled_at); }

  Watermark watermark_;
};

}  // namespace sluice
