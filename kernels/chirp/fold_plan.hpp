// The periods at which a segment is folded, and the levels that its profiles must pass.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "sluice/kernels/chirp/gamma_tail.hpp"

namespace sluice {

// In units of the mean power: the sum of `terms` that noise passes, in any of `points`, with a chance of e^-threshold.
inline double fold_threshold(double threshold, u32 terms, u32 points) {
  return GammaTail(terms).level_with(-threshold - std::log(points));
}

// A base fold, or one of its halvings.
struct FoldTrial {
  u32 turns;    // that the base fold adds: 3, 4 or 5
  u32 stretch;  // the spectra from the first of them to the last
  u32 halvings = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u32 points() const { return stretch / (turns - 1) >> halvings; }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 terms() const { return turns << halvings; }
  [[nodiscard]] double period() const { return static_cast<double>(stretch) / ((turns - 1) << halvings); }
};

class FoldPlan {
 public:
  static constexpr u32 kFewestTurns = 3;
  static constexpr u32 kHalvingBits = 5;  // a trial's number is its base fold's, then its halvings

  explicit FoldPlan(u32 width)
      : halvings_(static_cast<u32>(std::bit_width(width >> 5U))), table_points_(std::bit_ceil((width / 3) + 1)) {
    for (u32 turns = kFewestTurns; u32 & count : counts_) {
      const u32 longest = width * (turns - 1) / turns;
      const u32 too_short = std::max(width * (turns - 1) / (turns + 1), turns - 2);
      longest_[turns++ - kFewestTurns] = longest;
      count = longest - std::min(too_short, longest);
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 halvings() const { return halvings_; }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 base_folds() const { return counts_[0] + counts_[1] + counts_[2]; }

  [[nodiscard]] SLUICE_HOST_DEVICE FoldTrial base_fold(u32 number) const {
    if (number < counts_[0]) return {3, longest_[0] - number};
    number -= counts_[0];
    if (number < counts_[1]) return {4, longest_[1] - number};
    return {5, longest_[2] - (number - counts_[1])};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE FoldTrial trial(u32 number) const {
    FoldTrial trial = base_fold(number >> kHalvingBits);
    trial.halvings = number % (1U << kHalvingBits);
    return trial;
  }

  // Each halving takes half the room of the one before, as in a heap.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 slot_of(const FoldTrial& trial) const {
    return ((trial.turns - kFewestTurns) * 2 * table_points_) + (table_points_ >> trial.halvings) + trial.points();
  }

  // By slot: the mean of its terms, over that of the segment, that a point must pass.
  [[nodiscard]] std::vector<float> levels(double threshold) const {
    std::vector<float> levels(counts_.size() * 2 * table_points_);
    for (u32 number = 0; number < base_folds(); ++number) {
      for (FoldTrial trial = base_fold(number); trial.halvings <= halvings_; ++trial.halvings) {
        float& level = levels[slot_of(trial)];
        if (level == 0)
          level = static_cast<float>(fold_threshold(threshold, trial.terms(), trial.points()) / trial.terms());
      }
    }
    return levels;
  }

 private:
  u32 halvings_;
  u32 table_points_;
  std::array<u32, 3> longest_{};
  std::array<u32, 3> counts_{};
};

}  // namespace sluice
