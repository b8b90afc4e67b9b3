// The collector of ranks with inputs of their own. Its blocks stand for the frames that the merger passes.
#pragma once

#include "sluice/tools/farm/merger.hpp"
#include "sluice/tools/farm/report_sums.hpp"

namespace sluice::farm {

// The node of a stage that the ranks run. It brings their merged candidates.
class RelayNode final : public CandidateNode {
 public:
  RelayNode(const NodeContext& context, const PlannedStage& stage, const Merger::Decided& decided,
            const CandidateStarts& starts)
      : CandidateNode(context, stage), decided_(decided), starts_(starts), label_frames_(context.plan.label_frames) {}

 private:
  void work(const Lane& lane, const KernelResults& /*results*/) override {
    const CandidateBatch& batch = decided_.by_stage[number()];
    for (const Candidate& candidate : batch.candidates)
      relay(candidate, std::span(batch.fields).subspan(candidate.first_field, schema().fields.size()));
    held_from_ = decided_.held_from[number()];
    if (!has_readers()) return;
    const u64 first = ceil_div(decided_.segment_first, schema().stride);
    const u64 end = is_at_break() ? ceil_div(lane.source_end, schema().stride) : first_due_from(lane.source_end);
    searched(first, end);
    labels_.erase(labels_.begin(), labels_.lower_bound(saturating_sub(decided_.segment_first, label_frames_)));
  }

  void relay(const Candidate& candidate, std::span<const Number> fields) {
    if (!has_readers()) return add(candidate, fields, 0);
    if (label_frames_ != 0 && schema().stride == 1) labels_[candidate.frame] = candidate.label;
    pass_on_hold(starts_.of(candidate, fields.data()), candidate.decision_frame);
    add(candidate, fields, first_due_from(candidate.decision_frame));
  }

  void add_own_blind_spots(const KernelResults& /*results*/, bool /*has_losses*/) override {
    for (const auto& [rank, nans] : decided_.nans) {
      if (nans.stage == number()) add_blind(nans.frames, rank);
    }
  }

  void end_segment(const Break& cause, u64 /*source_end*/) override {
    if (cause.kind == Break::Kind::restart) labels_.clear();
  }
  [[nodiscard]] u64 decided_at(u64 settled_at) const override { return due(settled_at); }
  [[nodiscard]] u64 own_held_from() const override { return held_from_; }
  [[nodiscard]] const FrameLabel& relayed_label_of(u64 frame) const override {
    const auto found = labels_.find(frame);
    return found != labels_.end() ? found->second : kNoLabel;
  }

  const Merger::Decided& decided_;  // in the lane that is being retired
  const CandidateStarts& starts_;
  u64 label_frames_;
  u64 held_from_ = kUnbounded;
  std::map<u64, FrameLabel> labels_;  // of its recent candidates, by source frame
};

class OwnCollector final : public Collector {
 public:
  OwnCollector(const CollectorContext& whole, Outbox& outbox) : Collector(whole), outbox_(outbox), merger_(context()) {}

  // After a stop it goes on until the ranks have drained.
  void produce(BlockWriter& writer) override {
    merger_.start();
    bool is_stopping = false;
    for (bool goes_on = true; goes_on;) {
      for (const Message& message : context().transport.for_collector().take_all(std::chrono::milliseconds(5))) {
        if (message.subject == Subject::update) merger_.read(message.rank, unpack<Update>(message.body));
      }
      if (writer.stopping() && !std::exchange(is_stopping, true)) context().transport.send_to_all(Subject::end_job);
      goes_on = merger_.review(is_stopping);
      while (const std::optional<Merger::Passed> passed = merger_.pass()) {
        writer.arrive_at(passed->step.first, writer.place(), /*afresh=*/false);
        writer.lend(nullptr, passed->step.frames, passed->arrival);
      }
    }
    merger_.review(is_stopping);  // for the counts
  }

  void amend(Report& report) const override { add_up(merger_.reports(), plan(), report); }

  std::unique_ptr<CandidateNode> make_node(const NodeContext& nodes, size_t index) override {
    const PlannedStage& stage = plan().stages[index];
    return stage.is_relayed ? std::make_unique<RelayNode>(nodes, stage, decided_, merger_.starts()) : nullptr;
  }

  // The figures of the stages that the ranks run come with their reports.
  [[nodiscard]] RunTotals totals() override {
    RunTotals totals;
    for (const PlannedStage& planned : plan().stages) {
      totals.stages.push_back({.flags = planned.stage->flags()});
      if (!planned.is_relayed) totals.stages.back().figures = planned.stage->figures({});
    }
    return totals;
  }

 private:
  bool retire_task(const Task& task, Lane& lane, OrderedStages& ordered) override {
    merger_.take(task.step, task.is_end(), decided_);
    decided_.segment_first = task.segment_first;
    ordered.set_restarts(task.step.first.restarts);
    // Late candidates are better out of order than lost. The farm's stages have decided their frames without them.
    for (const Candidate& late : decided_.late.candidates) {
      const Schema& schema = plan().catalog[late.stage];
      if (schema.published)
        outbox_.add(late, std::span(decided_.late.fields).subspan(late.first_field, schema.fields.size()));
    }
    for (const Blindness& frames : decided_.lacking) ordered.lose(frames);
    ordered.retire(lane);
    return true;
  }

  Outbox& outbox_;
  Merger merger_;
  Merger::Decided decided_;
};

}  // namespace sluice::farm
