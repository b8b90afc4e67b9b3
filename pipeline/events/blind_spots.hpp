// Follows lost frames down the graph, so that a veto knows where it cannot see.
#pragma once

#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Where one stage has turned out to be blind in the present lane, in source frames.
//
// A detector is blind in lost frames, and as far around them as its filters read. What precedes a segment, and what
// follows it, counts as lost. A combiner is blind where an input is, and as far around that as its windows reach.
class BlindSpots {
 public:
  BlindSpots(const Plan& plan, const PlannedStage& stage);

  [[nodiscard]] const std::vector<Blindness>& list() const { return list_; }

  void clear() { list_.clear(); }
  // For frames that its input lacks. A span that a gap cuts into may give its candidates only after the gap.
  void add(Blindness lacking, bool at_gap);
  // For frames with NaNs in its own input, which the filters before it have spread already.
  void add_exactly(const FrameRange& frames) { list_.push_back({frames}); }
  // Joins those that touch, or stages that share inputs would double them at each step.
  void merge();

 private:
  u64 stride_;
  u64 before_ = 0;
  u64 after_ = 0;
  u64 span_;
  bool is_detector_;
  bool keeps_ranks_;
  std::vector<Blindness> list_;
};

}  // namespace sluice
