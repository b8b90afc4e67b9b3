#include "sluice/tools/farm/results_backend.hpp"

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/spans/span_node.hpp"

namespace sluice::farm {

ResultsBackend::ReplayedSpans::ReplayedSpans(const Plan& plan, const PlannedStage& stage, Control& control)
    : SpanCutter(plan, stage, control), field_count_(plan.catalog[stage.number].fields.size()) {}

void ResultsBackend::ReplayedSpans::read_from(const StageResults& results) {
  findings_ = results.findings;
  fields_ = results.fields;
}

bool ResultsBackend::ReplayedSpans::search_span(const Window& span, Emitter& out) {
  for (; !findings_.empty() && findings_[0].span_first == span.first; findings_ = findings_.subspan(1)) {
    const SpanFinding& found = findings_[0];
    const FrameLabel& label = found.labelled_frame == kUnbounded ? kNoLabel : out.label_of(found.labelled_frame);
    std::ranges::copy(fields_.first(field_count_),
                      out.emit(found.frame, found.cell, found.settled_at, static_cast<u32>(found.rank), label));
    fields_ = fields_.subspan(field_count_);
  }
  return true;
}

ResultsBackend::ResultsBackend(const Plan& plan, Control& control) : RemoteBackend(plan), counts_(plan.catalog.size()) {
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const PlannedStage& stage = plan.stages[index];
    counts_[stage.number].tallies.resize(stage.needs.tallies);
    if (stage.span_search != nullptr) spans_.try_emplace(index, plan, stage, control);
    if (stage.sifter != nullptr && !stage.sides.empty())
      throw InputError(
          fmt::format("stage '{}' reads samples beside candidates, which a farm's collector lacks", stage.name));
  }
}

std::unique_ptr<CandidateNode> ResultsBackend::make_node(const NodeContext& context, size_t index) {
  return spans_.contains(index) ? std::make_unique<SpanNode>(context, plan().stages[index], spans_.at(index)) : nullptr;
}

bool ResultsBackend::work_off(const Task& task, Lane& lane, OrderedStages& ordered) {
  std::optional<PartialResults> results = take_results(task);
  const bool came = results.has_value();
  if (task.step.kind == Step::Kind::interruption) {
    const Segment segment = segment_of(task.segment_first, task.step.end(), /*ends_there=*/came);
    blind_frames_ += count_blind_frames(plan(), segment.firsts, segment.ends);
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
  nans_ += found.nans;
  for (size_t number = 0; number < counts_.size(); ++number) counts_[number].add(found.stages[number].counts);
  return came;
}

// The windows that come next are those that would have followed the lost ones.
Lane ResultsBackend::break_before(const Task& lost) const {
  return {.kind = Lane::Kind::last_of_break,
          .break_kind = Break::Kind::gap,
          .resumes_at = segment_of(lost.segment_first, lost.step.end(), /*ends_there=*/false).ends,
          .source_end = lost.step.first.frame,
          .stages = std::vector<KernelResults>(plan().stages.size())};
}

std::map<std::string, double> ResultsBackend::figures_of(size_t index) {
  const PlannedStage& stage = plan().stages[index];
  const StageCounts& counts = counts_[stage.number];
  std::map<std::string, double> figures = stage.stage->figures(counts.tallies);
  for (const auto& [name, growth] : counts.figures) figures[name] += growth;
  return figures;
}

std::map<std::string, bool> ResultsBackend::flags_of(size_t index) const {
  const PlannedStage& stage = plan().stages[index];
  StageCounts all{.flags = stage.stage->flags()};
  all.add(counts_[stage.number]);
  return all.flags;
}

}  // namespace sluice::farm
