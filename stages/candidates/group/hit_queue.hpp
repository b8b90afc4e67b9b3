// Puts hits in the order of their starts, and knows by which frame all those up to a given start had come.
#pragma once

#include <utility>

#include "sluice/stages/candidates/group/sweep.hpp"

namespace sluice {

// A run is reported when it ends, so it comes after shorter ones that began later. The queue waits `delay` frames in
// any case, and for as long as the input holds an earlier start, but for no more than `patience`. None of that depends
// on where blocks end.
class HitQueue {
 public:
  HitQueue() = default;
  HitQueue(u64 delay, u64 patience) : delay_(delay), patience_(patience) {}

  // Returns false if the hit has come too late to be put in order.
  [[nodiscard]] bool push(const GroupHit& hit, u64 settled_at) {
    note_hold(hit.first, settled_at);
    if (settled_at > saturating_add(hit.first, patience_) || hit.first < complete_before_) return false;
    (ordered_.empty() || ordered_.back().order() <= hit.order() ? ordered_ : stragglers_).push_back(hit);
    return true;
  }

  void note_hold(u64 from, u64 settled_at) {
    if (settled_at > saturating_add(from, delay_)) holds_.emplace_back(from, settled_at);
  }

  // Says that all has come that is settled before `end`. Returns the frame before which all hits have then started.
  u64 advance(u64 end, u64 held_from) {
    // Of the holds, keep each that ends later than all on earlier frames.
    u64 latest = complete_before_;
    std::ranges::sort(holds_);
    std::erase_if(
        holds_, [&](const Hold& hold) { return hold.second <= std::exchange(latest, std::max(latest, hold.second)); });
    held_from_ = held_from;
    const u64 known = std::max(std::min(saturating_sub(end, delay_), held_from), saturating_sub(end, patience_));
    return complete_before_ = std::max(complete_before_, known);
  }

  // The frame by which all hits that start up to this one had come. For frames that the latest advance() completed.
  [[nodiscard]] u64 completion_of(u64 frame) const {
    if (frame >= held_from_) return saturating_add(frame, patience_);
    const auto later = std::ranges::upper_bound(holds_, frame, {}, &Hold::first);
    return std::clamp(later == holds_.begin() ? 0 : std::prev(later)->second, saturating_add(frame, delay_),
                      saturating_add(frame, patience_));
  }

  // Gives `take` the hits that start before this frame, in order.
  template <class Take>
  void release_before(u64 frame, const Take& take) {
    const auto fresh = stragglers_.begin() + static_cast<i64>(sorted_stragglers_);
    std::ranges::sort(fresh, stragglers_.end(), {}, &GroupHit::order);
    std::ranges::inplace_merge(stragglers_, fresh, {}, &GroupHit::order);
    auto straggler = stragglers_.begin();
    for (; next_ < ordered_.size() && ordered_[next_].first < frame; ++next_) {
      for (; straggler != stragglers_.end() && straggler->order() < ordered_[next_].order(); ++straggler)
        take(*straggler);
      take(ordered_[next_]);
    }
    for (; straggler != stragglers_.end() && straggler->first < frame; ++straggler) take(*straggler);
    stragglers_.erase(stragglers_.begin(), straggler);
    sorted_stragglers_ = stragglers_.size();
    if (2 * next_ >= ordered_.size())
      ordered_.erase(ordered_.begin(), ordered_.begin() + static_cast<i64>(std::exchange(next_, 0)));
  }

  // After all hits have been released: frame numbers may begin again.
  void restart() {
    holds_.clear();
    complete_before_ = 0;
  }

  // After release_before().
  [[nodiscard]] u64 earliest_frame() const {
    return std::min(next_ < ordered_.size() ? ordered_[next_].first : kUnbounded,
                    stragglers_.empty() ? kUnbounded : stragglers_[0].first);
  }

  void keep(Archive& state) {
    state.keep_plain(ordered_);
    state.keep_plain(stragglers_);
    state(next_, holds_, complete_before_);
    next_ = std::min<u64>(next_, ordered_.size());
    sorted_stragglers_ = stragglers_.size();
  }

 private:
  using Hold = std::pair<u64, u64>;  // the first frame held, and the frame that ended it

  u64 delay_ = 0;
  u64 patience_ = 0;

  std::vector<GroupHit> ordered_;  // most hits come in order, and need no sorting
  u64 next_ = 0;                   // of those
  std::vector<GroupHit> stragglers_;
  u64 sorted_stragglers_ = 0;
  std::vector<Hold> holds_;
  u64 held_from_ = kUnbounded;  // by a hold that has not ended
  u64 complete_before_ = 0;
};

}  // namespace sluice
