// Where the collector keeps the candidates of ranks with their own inputs, until it can merge them in order.
#pragma once

#include <deque>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::farm {

// Tells from which frame a relayed candidate was pending: its own, or its start.
class CandidateStarts {
 public:
  explicit CandidateStarts(const Plan& plan) : is_read_(plan.catalog.size()), start_fields_(plan.catalog.size()) {
    for (const PlannedStage& stage : plan.stages) {
      for (const u32 feeder : stage.feeders) is_read_[feeder] = is_read_[feeder] || !stage.is_relayed;
      const Traits& traits = plan.maker_of(stage).traits;
      const std::vector<Field>& fields = plan.catalog[stage.number].fields;
      const auto start = plan.maker_of(stage).combiner != nullptr ? std::ranges::find_if(fields, &Field::is_hidden)
                                                                  : std::ranges::find(fields, "start", &Field::name);
      if (traits.holds_candidates && traits.series_axis == 0 && start != fields.end() && !start->as_json)
        start_fields_[stage.number] = start - fields.begin();
    }
  }

  [[nodiscard]] size_t stages() const { return is_read_.size(); }
  // Whether a stage of the farm reads this stage. Only then does a candidate's start matter.
  [[nodiscard]] bool is_read(u32 stage) const { return is_read_[stage]; }
  [[nodiscard]] u64 of(const Candidate& candidate, const Number* fields) const {
    const std::optional<size_t>& start = start_fields_[candidate.stage];
    return start ? std::min(candidate.frame, static_cast<u64>(fields[*start].integer)) : candidate.frame;
  }

 private:
  std::vector<bool> is_read_;
  std::vector<std::optional<size_t>> start_fields_;
};

// One rank's candidates that wait for the other ranks to come as far, in output order.
class CandidateQueue {
 public:
  explicit CandidateQueue(const CandidateStarts& starts) : starts_(&starts), earliest_(starts.stages()) {}

  [[nodiscard]] u64 size() const { return added_ - taken_; }

  // The earliest start among a stage's candidates, if it follows this many restarts. Else kUnbounded.
  [[nodiscard]] u64 held_from(u32 stage, u64 restarts) const {
    const std::deque<Start>& earliest = earliest_[stage];
    return !earliest.empty() && earliest.front().frame.restarts == restarts ? earliest.front().frame.frame : kUnbounded;
  }

  void add(CandidateBatch batch) {
    for (const Candidate& candidate : batch.candidates) {
      const u64 serial = added_++;
      if (!starts_->is_read(candidate.stage)) continue;
      const Position frame{batch.restarts, starts_->of(candidate, batch.fields.data() + candidate.first_field)};
      std::deque<Start>& earliest = earliest_[candidate.stage];
      while (!earliest.empty() && earliest.back().frame >= frame) earliest.pop_back();
      earliest.push_back({serial, frame});
    }
    if (!batch.candidates.empty()) batches_.push_back(std::move(batch));
  }

  // Calls `use(candidate, fields)` for each that is decided before this position. Returns how many there were.
  template <class Use>
  u64 take_before(const Position& end, const Use& use) {
    const u64 earlier = taken_;
    for (; !batches_.empty(); batches_.pop_front(), next_ = 0) {
      for (const CandidateBatch& batch = batches_.front(); next_ < batch.candidates.size(); ++next_, ++taken_) {
        const Candidate& candidate = batch.candidates[next_];
        if (Position{batch.restarts, candidate.decision_frame} >= end) return taken_ - earlier;
        use(candidate, batch.fields.data() + candidate.first_field);
        std::deque<Start>& earliest = earliest_[candidate.stage];
        if (!earliest.empty() && earliest.front().serial == taken_) earliest.pop_front();
      }
    }
    return taken_ - earlier;
  }

 private:
  struct Start {
    u64 serial;
    Position frame;
  };

  const CandidateStarts* starts_;
  std::deque<CandidateBatch> batches_;
  size_t next_ = 0;  // in the first batch
  u64 added_ = 0;
  u64 taken_ = 0;
  std::vector<std::deque<Start>> earliest_;  // by stage: each that is earlier than all after it
};

}  // namespace sluice::farm
