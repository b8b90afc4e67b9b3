// How far one rank has come with its own input, and what the farm has passed without it.
#pragma once

#include <deque>

#include "sluice/tools/farm/partial_results.hpp"

namespace sluice::farm {

class RankClock {
 public:
  RankClock(Duration wait, Clock::time_point now) : wait_(wait), heard_at_(now), moved_at_(now) {}

  [[nodiscard]] const Position& reached() const { return reached_; }
  // Where the rank was once and twice `farm.wait` before the latest call of age().
  [[nodiscard]] const Position& one_wait_ago() const { return one_wait_ago_; }
  [[nodiscard]] const Position& two_waits_ago() const { return two_waits_ago_; }
  [[nodiscard]] bool is_silent(Clock::time_point now) const { return now - heard_at_ > wait_; }
  [[nodiscard]] bool is_stuck(Clock::time_point now) const { return now - moved_at_ > wait_; }

  // The first frames that it has searched and the farm has not passed, or null.
  [[nodiscard]] const Step* ahead() const { return searched_.empty() ? nullptr : &searched_.front(); }

  // When those frames reached the rank.
  [[nodiscard]] Clock::time_point arrival_ahead() const { return arrivals_.front().second; }

  // The frames that the farm passed after the rank had searched them.
  [[nodiscard]] u64 frames_in_time() const { return in_time_; }
  // The frames that the farm passed before the rank had come so far.
  [[nodiscard]] u64 frames_overtaken() const { return overtaken_; }
  // Of the frames passed early, those that the rank turned out not to have.
  [[nodiscard]] u64 frames_never_had() const { return never_had_; }

  void hear(Clock::time_point now) { heard_at_ = now; }

  void advance(const Step& step, const Position& passed, Clock::time_point arrival, Clock::time_point now) {
    moved_at_ = now;
    reached_ = step.end_position();
    if (history_.empty() || now - history_.back().first > wait_ / 32) history_.emplace_back(now, reached_);
    history_.back().second = reached_;
    for (; !owed_.empty() && owed_.front().first < reached_; owed_.pop_front()) {
      never_had_ += trim(owed_.front(), step.first);
      trim(owed_.front(), reached_);
      if (owed_.front().frames != 0) break;
    }
    append(searched_, step);
    if (arrivals_.size() < kMostArrivals) arrivals_.emplace_back(reached_, arrival);
    arrivals_.back().first = reached_;
    forget_before(passed);
  }

  void age(Clock::time_point now) {
    for (; !history_.empty() && now - history_.front().first > 2 * wait_; history_.pop_front())
      one_wait_ago_ = two_waits_ago_ = history_.front().second;
    for (auto entry = history_.begin(); entry != history_.end() && now - entry->first > wait_; ++entry)
      one_wait_ago_ = entry->second;
  }

  // Calls `visit(first, end)` for each stretch of the next frames to be passed that it has not searched.
  template <class Visit>
  void for_each_lacking(Step step, const Visit& visit) const {
    for (auto own = searched_.begin(); own != searched_.end() && own->first < step.end_position(); ++own) {
      if (step.first < own->first) visit(step.first.frame, own->first.frame);
      trim(step, own->end_position());
    }
    if (step.frames != 0) visit(step.first.frame, step.end());
  }

  // The farm goes through these frames. A rank that has ended owes none.
  void pass(Step step, bool has_ended) {
    in_time_ += forget_before(step.end_position());
    trim(step, reached_);
    if (has_ended || step.frames == 0) return;
    overtaken_ += step.frames;
    append(owed_, step);
  }

 private:
  static constexpr size_t kMostArrivals = 65536;  // a rank may stay far ahead

  // Removes a step's frames that lie before a position. Returns how many.
  static u64 trim(Step& step, const Position& start) {
    const u64 frames = start >= step.end_position() ? step.frames
                       : start > step.first         ? start.frame - step.first.frame
                                                    : 0;
    step.first.frame += frames;
    step.frames -= frames;
    return frames;
  }

  static void append(std::deque<Step>& steps, const Step& step) {
    if (steps.empty() || steps.back().end_position() != step.first) return steps.push_back(step);
    steps.back().frames += step.frames;
  }

  u64 forget_before(const Position& start) {
    while (!arrivals_.empty() && arrivals_.front().first <= start) arrivals_.pop_front();
    u64 frames = 0;
    for (; !searched_.empty(); searched_.pop_front()) {
      frames += trim(searched_.front(), start);
      if (searched_.front().frames != 0) break;
    }
    return frames;
  }

  Duration wait_;
  Clock::time_point heard_at_;
  Clock::time_point moved_at_;
  Position reached_;
  Position one_wait_ago_;
  Position two_waits_ago_;
  std::deque<std::pair<Clock::time_point, Position>> history_;
  std::deque<Step> searched_;
  std::deque<std::pair<Position, Clock::time_point>> arrivals_;  // of the searched steps, by their ends
  std::deque<Step> owed_;                                        // that the farm has passed, and the rank not yet
  u64 in_time_ = 0;
  u64 overtaken_ = 0;
  u64 never_had_ = 0;
};

}  // namespace sluice::farm
