// Cuts a stream into ranges, in order, each to suit the rank that asks. Ranges take about a second, and shrink towards
// the end so that all ranks finish together.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::farm {

class RangeSchedule {
 public:
  struct Shape {
    u64 ranks = 1;
    u64 total = kUnbounded;  // as far as is known; the last range has no end
    u64 overlap = 0;
    u64 first_frames = 1;  // for a rank whose speed is not known
    std::optional<u64> fixed_frames{};
    std::optional<std::vector<u64>> seams{};  // if set, it cuts at these and nowhere else
  };

  using Places = std::pair<u64, u64>;

  // `finished` has the ends of the ranges that need not be done again, by their starts.
  explicit RangeSchedule(Shape shape, std::map<u64, u64> finished = {})
      : shape_(std::move(shape)), finished_(std::move(finished)), paces_(shape_.ranks) {}

  // Nothing, if none is left or the rank is so slow that it would only put off the end.
  std::optional<Places> next_for(u64 rank) {
    for (; !finished_.empty() && finished_.begin()->first == next_; finished_.erase(finished_.begin()))
      next_ = finished_.begin()->second;
    if (next_ == kUnbounded) return std::nullopt;
    const u64 frames = frames_for(rank);
    if (frames == 0) return std::nullopt;
    const u64 begin = next_;
    next_ = saturating_add(begin, frames) >= shape_.total ? kUnbounded : begin + frames;
    if (!finished_.empty()) next_ = std::min(next_, finished_.begin()->first);
    return Places{begin, next_};
  }

  // `frames` counts the overlap too, and `bytes` are those of the answer.
  void learn(u64 rank, u64 frames, Duration time, u64 bytes) {
    if (frames == 0) return;
    Pace& pace = paces_[rank];
    pace = {(pace.frames / 2) + static_cast<double>(frames),
            (pace.seconds / 2) + seconds_in(std::max(time, Duration(1))),
            (pace.bytes / 2) + static_cast<double>(bytes)};
  }

  // The stream has ended in a range that is out already.
  void close() { next_ = kUnbounded; }

 private:
  // Sums over a rank's ranges, in which each counts half as much as the next.
  struct Pace {
    double frames = 0;
    double seconds = 0;
    double bytes = 0;

    [[nodiscard]] double speed() const { return frames == 0 ? 0 : frames / seconds; }
  };

  static constexpr double kUsualSeconds = 1;
  static constexpr double kLeastSeconds = 0.01;
  static constexpr double kMostBytes = 64e6;
  static constexpr double kOverlaps = 8;  // in a range, so that they cost little
  static constexpr double kMostGrowth = 16;

  [[nodiscard]] double frames_left() const {
    u64 left = saturating_sub(shape_.total, next_);
    for (const auto& [begin, end] : finished_)
      left = saturating_sub(left, saturating_sub(std::min(end, shape_.total), begin));
    return static_cast<double>(left);
  }

  [[nodiscard]] u64 frames_for(u64 rank) const {
    if (shape_.seams) {
      const auto seam = std::ranges::upper_bound(*shape_.seams, next_);
      return seam == shape_.seams->end() ? kUnbounded : *seam - next_;
    }
    if (shape_.fixed_frames) return *shape_.fixed_frames;
    const auto ranks = static_cast<double>(shape_.ranks);
    const auto overlap = static_cast<double>(shape_.overlap);
    const double least = std::max(std::min(overlap, static_cast<double>(shape_.total) / ranks), 1.0);
    const double left = frames_left();
    const Pace& pace = paces_[rank];
    const double speed = pace.speed();
    if (speed == 0) {
      const double first = std::max(kOverlaps * overlap, static_cast<double>(shape_.first_frames));
      return whole(std::max(std::min(first, left / (2 * ranks)), least));
    }

    double all = 0;
    double fastest = 0;
    for (const Pace& other : paces_) {
      all += other.speed() == 0 ? speed : other.speed();
      fastest = std::max(fastest, other.speed());
    }
    if (2 * speed < fastest && (std::min(least, left) + overlap) / speed > (left + overlap) / (all - speed)) return 0;
    const double usual = std::max(std::min(speed * kUsualSeconds, kMostGrowth * pace.frames), kOverlaps * overlap);
    const double most = std::min(left * speed / all / 2, kMostBytes * pace.frames / std::max(pace.bytes, 1.0));
    return whole(std::max({std::min(usual, most), least, std::min(speed * kLeastSeconds, kMostGrowth * pace.frames)}));
  }

  static u64 whole(double frames) { return static_cast<u64>(std::min(frames, 0x1p62)); }

  Shape shape_;
  std::map<u64, u64> finished_;
  std::vector<Pace> paces_;
  u64 next_ = 0;
};

}  // namespace sluice::farm
