#include "sluice/tools/farm/results_backend.hpp"

#include "sluice/pipeline/engine/parallel_stages.hpp"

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

ResultsBackend::ResultsBackend(const Plan& plan, Outbox& outbox, Control& control)
    : RemoteBackend(plan, outbox), counts_(plan.catalog.size()) {
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const PlannedStage& stage = plan.stages[index];
    counts_[stage.number].tallies.resize(stage.needs.tallies);
    if (stage.searches_spans())
      ordered().part_of(index).search_with(spans_.try_emplace(index, plan, stage, control).first->second);
  }
}

bool ResultsBackend::work_off(const Task& task, const Lane& lane) {
  std::optional<PartialResults> results = take_results(task);
  const bool came = results.has_value();
  results_ = std::move(results).value_or(PartialResults{});
  results_.stages.resize(plan().catalog.size());
  if (task.step.kind == Step::Kind::interruption) {
    const Segment segment = segment_of(task.segment_first, task.step.end(), /*ends_there=*/came);
    blind_frames_ += count_blind_frames(plan(), segment.firsts, segment.ends);
  } else if (!came) {
    break_before(task);
  }
  join(lane);
  return came;
}

// The windows that come next are those that would have followed the lost ones.
void ResultsBackend::break_before(const Task& lost) {
  join({.kind = Lane::Kind::last_of_break,
        .break_kind = Break::Kind::gap,
        .resumes_at = segment_of(lost.segment_first, lost.step.end(), /*ends_there=*/false).ends,
        .source_end = lost.step.first.frame});
}

void ResultsBackend::join(const Lane& lane) {
  ordered().retire(lane, [&](size_t index, CandidateNode& part) {
    StageResults& found = results_.stages[plan().stages[index].number];
    if (const auto spans = spans_.find(index); spans != spans_.end()) spans->second.read_from(found);
    std::span<std::byte> pieces = found.pieces;
    for (const SearchedWindow& searched : found.windows) {
      const Window window{nullptr, searched.first, searched.frames, searched.begin, searched.end};
      part.join(window, pieces.first(searched.piece_bytes));
      part.settle(window);
      pieces = pieces.subspan(searched.piece_bytes);
    }
  });
  nans_ += results_.nans;
  for (size_t number = 0; number < counts_.size(); ++number) counts_[number].add(results_.stages[number].counts);
}

std::optional<Duration> ResultsBackend::time_of(size_t index) const {
  const PlannedStage& stage = plan().stages[index];
  if (stage.sifter != nullptr) return ordered().time_of(index);
  const std::optional<Duration>& parallel = results_.stages[stage.number].time;
  return parallel ? std::optional(*parallel + ordered().time_of(index)) : std::nullopt;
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
