// The node of a SpanSearch in the ordered half of the engine.
#pragma once

#include "sluice/pipeline/events/finder_node.hpp"
#include "sluice/pipeline/spans/span_cutter.hpp"

namespace sluice {

class SpanNode final : public FinderNode {
 public:
  SpanNode(const NodeContext& context, const PlannedStage& stage, SpanCutter& spans)
      : FinderNode(context, stage), spans_(spans), problem_(schema().fields) {
    if (problem_.exists()) look_at_candidates();
  }

  void warn_of_omissions() override {
    spans_.warn_of_omissions();
    if (failed_trials_ != 0 && failed_trials_ == candidates())
      spans_.fail_at_end("every trial of stage '" + stage().name + "' failed; in the last, " + last_problem_);
  }
  [[nodiscard]] u64 frames_cut_short() const override { return spans_.frames_cut_short(); }

 private:
  void work(const Lane& /*lane*/, const KernelResults& results) override {
    for (const auto& [window, page] : results.windows) {
      // A segment's first, partial batch is searched with the next, so its candidates come a batch after they are due.
      if (spans_.search(window, *this))
        pass_on_hold(window.first, decision_frame_of(window.first + stage().reach.batch - 1));
      searched(window.begin, window.end);
    }
  }

  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override {
    Number* fields = FinderNode::emit(frame, cell, settled_at, rank, label);
    latest_span_first_ = spans_.span_first();
    return fields;
  }

  [[nodiscard]] FrameRange frames_behind(const Candidate& /*candidate*/,
                                         std::span<const Number> /*fields*/) const override {
    return {latest_span_first_, latest_span_first_ + spans_.span_frames()};
  }

  void complete(Candidate& candidate, std::span<Number> fields) override {
    FinderNode::complete(candidate, fields);
    if (!problem_.is_set_in(fields)) return;
    ++failed_trials_;
    last_problem_ = problem_.text_in(fields);
  }

  void add_own_blind_spots(const KernelResults& results, bool has_losses) override {
    FinderNode::add_own_blind_spots(results, has_losses);
    // A segment that is too short for a span is never searched.
    if (is_at_break() && has_losses && spans_.held_from() != kUnbounded) add_lacking({spans_.held_from(), kUnbounded});
  }

  void end_segment(const Break& cause, u64 /*source_end*/) override {
    stage().emitting->interrupt(cause, *this);
    spans_.interrupt();
  }

  void keep_own(Archive& state) override {
    state(spans_);
    if (problem_.exists()) state.keep_added(failed_trials_, last_problem_);
  }

  [[nodiscard]] u64 own_held_from() const override {
    return std::min(stage().emitting->held_from(), spans_.held_from());
  }

  SpanCutter& spans_;
  ProblemField problem_;
  u64 latest_span_first_ = 0;  // of the candidate that was emitted last
  u64 failed_trials_ = 0;
  std::string last_problem_;
};

}  // namespace sluice
