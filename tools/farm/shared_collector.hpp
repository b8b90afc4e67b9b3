// The base of the collectors whose ranks share one input.
#pragma once

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/spans/span_node.hpp"
#include "sluice/tools/farm/collector.hpp"

namespace sluice::farm {

// Joins what ranks found in one stream. To the ordered parts that is only another block size, so the result is the
// same as one process's.
class SharedCollector : public Collector {
 public:
  explicit SharedCollector(const CollectorContext& context) : Collector(context), counts_(plan().catalog.size()) {
    for (size_t index = 0; index < plan().stages.size(); ++index) {
      const PlannedStage& stage = plan().stages[index];
      counts_[stage.number].tallies.resize(stage.needs.tallies);
      if (stage.span_search != nullptr) spans_.try_emplace(index, plan(), stage, context.control);
    }
  }

  std::unique_ptr<CandidateNode> make_node(const NodeContext& context, size_t index) final {
    return spans_.contains(index) ? std::make_unique<SpanNode>(context, plan().stages[index], spans_.at(index))
                                  : nullptr;
  }

  [[nodiscard]] RunTotals totals() final {
    for (const PlannedStage& planned : plan().stages) {
      const StageCounts& counts = counts_[planned.number];
      StageCounts all{.figures = planned.stage->figures(counts.tallies), .flags = planned.stage->flags()};
      all.add(counts);
      totals_.stages.push_back({all.figures, all.flags});
    }
    return totals_;
  }

 protected:
  // Nothing, if it was lost.
  virtual std::optional<PartialResults> take_results(const Task& task) = 0;

 private:
  // Emits what a rank's stepper did.
  class ReplayedSpans final : public SpanCutter {
   public:
    ReplayedSpans(const Plan& plan, const PlannedStage& stage, Control& control)
        : SpanCutter(plan, stage, control), field_count_(plan.catalog[stage.number].fields.size()) {}

    void read_from(const StageResults& results) {
      findings_ = results.findings;
      fields_ = results.fields;
    }

   private:
    bool search_span(const Window& span, Emitter& out) override {
      for (; !findings_.empty() && findings_[0].span_first == span.first; findings_ = findings_.subspan(1)) {
        const SpanFinding& found = findings_[0];
        const FrameLabel& label = found.labelled_frame == kUnbounded ? kNoLabel : out.label_of(found.labelled_frame);
        std::ranges::copy(fields_.first(field_count_),
                          out.emit(found.frame, found.cell, found.settled_at, static_cast<u32>(found.rank), label));
        fields_ = fields_.subspan(field_count_);
      }
      return true;
    }

    size_t field_count_;
    std::span<const SpanFinding> findings_;
    std::span<const Number> fields_;
  };

  bool retire_task(const Task& task, Lane& lane, OrderedStages& ordered) final {
    std::optional<PartialResults> results = take_results(task);
    const bool came = results.has_value();
    if (task.step.kind == Step::Kind::interruption) {
      const Segment segment = segment_of(task.segment_first, task.step.end(), /*ends_there=*/came);
      totals_.partly_searched += count_blind_frames(plan(), segment.firsts, segment.ends);
    } else if (!came) {
      ordered.retire(break_before(task));
    }
    PartialResults found = std::move(results).value_or(PartialResults{});
    found.stages.resize(plan().catalog.size());
    for (size_t index = 0; index < lane.stages.size(); ++index) {
      StageResults& own = found.stages[plan().stages[index].number];
      lane.stages[index] = own.view();
      if (spans_.contains(index)) spans_.at(index).read_from(own);
    }
    ordered.retire(lane);
    totals_.nans += found.nans;
    for (size_t number = 0; number < counts_.size(); ++number) counts_[number].add(found.stages[number].counts);
    return came;
  }

  // The lane that ends a segment before frames that were lost.
  // The windows that come next are those that would have followed the lost ones.
  [[nodiscard]] Lane break_before(const Task& lost) const {
    return {.kind = Lane::Kind::last_of_break,
            .break_kind = Break::Kind::gap,
            .resumes_at = segment_of(lost.segment_first, lost.step.end(), /*ends_there=*/false).ends,
            .source_end = lost.step.first.frame,
            .stages = std::vector<KernelResults>(plan().stages.size())};
  }

  std::map<size_t, ReplayedSpans> spans_;  // by the stage's place in the plan
  std::vector<StageCounts> counts_;
  RunTotals totals_;
};

}  // namespace sluice::farm
