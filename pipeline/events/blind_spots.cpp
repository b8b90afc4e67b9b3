#include "sluice/pipeline/events/blind_spots.hpp"

namespace sluice {

BlindSpots::BlindSpots(const Plan& plan, const PlannedStage& stage)
    : stride_(plan.catalog[stage.number].stride),
      span_(saturating_mul(stage.traits.span_frames, stride_)),
      is_detector_(stage.finder != nullptr),
      keeps_ranks_(plan.maker_of(stage).ranks != 0) {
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

void BlindSpots::add(Blindness lacking, bool at_gap) {
  auto& [first, end] = lacking.frames;
  first = saturating_sub(first, before_);
  end = saturating_add(end, after_);
  // A detector's margins count from the start of its frames.
  if (is_detector_) first = saturating_mul(ceil_div(first, stride_), stride_);
  if (is_detector_) end = saturating_mul(ceil_div(end, stride_), stride_);
  if (at_gap) first -= first % span_;
  if (!keeps_ranks_) lacking.rank.reset();
  list_.push_back(lacking);
}

void BlindSpots::merge() {
  if (list_.size() < 2) return;
  std::ranges::sort(list_, {}, [](const Blindness& spot) { return std::pair(spot.rank, spot.frames.first); });
  size_t last = 0;
  for (const Blindness& spot : std::span(list_).subspan(1)) {
    if (spot.rank == list_[last].rank && spot.frames.first <= list_[last].frames.end) {
      list_[last].frames.end = std::max(list_[last].frames.end, spot.frames.end);
    } else {
      list_[++last] = spot;
    }
  }
  list_.resize(last + 1);
}

}  // namespace sluice
