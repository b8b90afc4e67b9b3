// Where the collector keeps the candidates of ranks with their own inputs, until it can merge them in order.
#pragma once

#include <deque>

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/position.hpp"

namespace sluice::farm {

// Tells from which frame a relayed candidate was pending: its own, or its start.
class Beginnings {
 public:
  explicit Beginnings(const Plan& plan);

  [[nodiscard]] size_t stages() const { return is_read_.size(); }
  // Whether a stage of the farm reads this stage. Only then does a candidate's beginning matter.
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
  explicit CandidateQueue(const Beginnings& beginnings) : beginnings_(&beginnings), earliest_(beginnings.stages()) {}

  [[nodiscard]] u64 size() const { return added_ - taken_; }
  // The earliest beginning among a stage's, as far as they have these restarts. Else kUnbounded.
  [[nodiscard]] u64 held_from(u32 stage, u64 restarts) const;

  void add(CandidateBatch batch);

  // Calls `use(candidate, fields)` for each that is decided before this position. Returns how many there were.
  template <class Use>
  u64 take_before(const Position& end, const Use& use) {
    const u64 earlier = taken_;
    while (size() != 0 && decided_at() < end) {
      const CandidateBatch& batch = batches_.front();
      const Candidate& candidate = batch.candidates[next_];
      use(candidate, batch.fields.data() + candidate.first_field);
      pop();
    }
    return taken_ - earlier;
  }

 private:
  struct Beginning {
    u64 serial;
    Position frame;
  };

  [[nodiscard]] Position decided_at() const;  // the first
  void pop();

  const Beginnings* beginnings_;
  std::deque<CandidateBatch> batches_;
  size_t next_ = 0;  // in the first batch
  u64 added_ = 0;
  u64 taken_ = 0;
  std::vector<std::deque<Beginning>> earliest_;  // by stage: each that is earlier than all after it
};

}  // namespace sluice::farm
