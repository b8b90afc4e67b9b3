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
  BlindSpots(const Plan& plan, const PlannedStage& stage)
      : stride_(plan.catalog[stage.number].stride),
        span_(saturating_mul(stage.traits.span_frames, stride_)),
        is_detector_(stage.finder != nullptr),
        tells_runs_apart_(plan.maker_of(stage).is_relayed) {
    if (stage.combiner != nullptr) before_ = after_ = saturating_mul(stage.reach.lookahead, stride_);
    if (!is_detector_) return;
    const PlannedEdge& input = plan.edges[stage.input];
    before_ = input.made_from.lookahead;
    for (const Axis& axis : input.stream.axes)
      before_ = saturating_add(before_, saturating_mul(axis.longest_sweep(), stride_));
    after_ = input.made_from.history;
    if (stage.span_search != nullptr && stage.span_search->slides())
      after_ = saturating_add(after_, saturating_mul(stage.reach.history, stride_));
  }

  [[nodiscard]] const std::vector<Blindness>& list() const { return list_; }

  void clear() { list_.clear(); }

  // For frames that its input lacks. A span that a gap cuts into may give its candidates only after the gap.
  void add(Blindness lacking, bool at_gap) {
    auto& [first, end] = lacking.frames;
    first = saturating_sub(first, before_);
    end = saturating_add(end, after_);
    // A detector's margins count from the start of its frames.
    if (is_detector_) first = saturating_mul(ceil_div(first, stride_), stride_);
    if (is_detector_) end = saturating_mul(ceil_div(end, stride_), stride_);
    if (at_gap) first -= first % span_;
    if (!tells_runs_apart_) lacking.run.reset();
    list_.push_back(lacking);
  }

  // For frames with NaNs in its own input, which the filters before it have spread already.
  void add_exactly(const Blindness& spot) { list_.push_back(spot); }

  // Joins those that touch, or stages that share inputs would double them at each step.
  void merge() {
    if (list_.size() < 2) return;
    std::ranges::sort(list_, {}, [](const Blindness& spot) { return std::pair(spot.run, spot.frames.first); });
    size_t last = 0;
    for (const Blindness& spot : std::span(list_).subspan(1)) {
      if (spot.run == list_[last].run && spot.frames.first <= list_[last].frames.end) {
        list_[last].frames.end = std::max(list_[last].frames.end, spot.frames.end);
      } else {
        list_[++last] = spot;
      }
    }
    list_.resize(last + 1);
  }

 private:
  u64 stride_;
  u64 before_ = 0;
  u64 after_ = 0;
  u64 span_;
  bool is_detector_;
  bool tells_runs_apart_;
  std::vector<Blindness> list_;
};

}  // namespace sluice
