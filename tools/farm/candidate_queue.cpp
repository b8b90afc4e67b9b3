#include "sluice/tools/farm/candidate_queue.hpp"

namespace sluice::farm {

Beginnings::Beginnings(const Plan& plan) : is_read_(plan.catalog.size()), start_fields_(plan.catalog.size()) {
  for (const PlannedStage& stage : plan.stages) {
    for (const u32 feeder : stage.feeders) is_read_[feeder] = is_read_[feeder] || stage.ranks == 0;
    const Traits& traits = plan.maker_of(stage).traits;
    const std::vector<Field>& fields = plan.catalog[stage.number].fields;
    const auto start = std::ranges::find(fields, "start", &Field::name);
    if (traits.holds_candidates && traits.series_axis == 0 && start != fields.end() && !start->as_json)
      start_fields_[stage.number] = start - fields.begin();
  }
}

Position CandidateQueue::decided_at() const {
  const CandidateBatch& batch = batches_.front();
  return {batch.restarts, batch.candidates[next_].decision_frame};
}

u64 CandidateQueue::held_from(u32 stage, u64 restarts) const {
  const std::deque<Beginning>& earliest = earliest_[stage];
  return !earliest.empty() && earliest.front().frame.restarts == restarts ? earliest.front().frame.frame : kUnbounded;
}

void CandidateQueue::add(CandidateBatch batch) {
  for (const Candidate& candidate : batch.candidates) {
    const u64 serial = added_++;
    if (!beginnings_->is_read(candidate.stage)) continue;
    const Position frame{batch.restarts, beginnings_->of(candidate, batch.fields.data() + candidate.first_field)};
    std::deque<Beginning>& earliest = earliest_[candidate.stage];
    while (!earliest.empty() && earliest.back().frame >= frame) earliest.pop_back();
    earliest.push_back({serial, frame});
  }
  if (!batch.candidates.empty()) batches_.push_back(std::move(batch));
}

void CandidateQueue::pop() {
  const std::vector<Candidate>& candidates = batches_.front().candidates;
  std::deque<Beginning>& earliest = earliest_[candidates[next_].stage];
  if (!earliest.empty() && earliest.front().serial == taken_) earliest.pop_front();
  ++taken_;
  if (++next_ < candidates.size()) return;
  batches_.pop_front();
  next_ = 0;
}

}  // namespace sluice::farm
