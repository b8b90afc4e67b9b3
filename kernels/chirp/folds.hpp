// Pulses: a segment folded at many periods.
//
// No profile is stored. A point of the last halving is a tree of sums, and walking those trees depth first meets
// every point of every halving once, in registers.
#pragma once

#include "sluice/kernels/chirp/fold_plan.hpp"
#include "sluice/kernels/chirp/segments.hpp"

namespace sluice {

// The highest point of a base fold and of each of its halvings, for segments that lie side by side.
template <u32 Turns, u32 Lanes>
class FoldWalk {
 public:
  // `step` is the distance from one spectrum's powers to the next's.
  SLUICE_HOST_DEVICE FoldWalk(u32 stretch, u32 step) : points_(stretch / (Turns - 1)), step_(step) {
    for (u32 turn = 0; turn < Turns; ++turn)
      turn_starts_[turn] = ((2 * turn * stretch) + Turns - 1) / (2 * (Turns - 1)) * step;
    for (u32 level = 0; level < kUnrolled; ++level) low_shifts_[level] = shift(level);
  }

  // Calls `see(halvings, peaks)` for each.
  template <class See>
  SLUICE_HOST_DEVICE void walk(const float* powers, u32 halvings, const See& see) {
    std::array<Values, kMostHalvings - kUnrolled> high;
    for (u32 level = kUnrolled; level < halvings; ++level) high[level - kUnrolled] = {};
    for (u32 level = 0; level <= halvings; ++level) {
      // Halving an odd number of points leaves out the middle one, which is then a tree of its own.
      const u32 points = points_ >> level;
      const u32 end = level == halvings ? points : (points + 1) / 2;
      for (u32 point = level == halvings ? 0 : points / 2; point < end; ++point)
        tree(powers + (point * step_), level, high.data());
    }
    for (u32 level = 0; level <= kUnrolled; ++level) {
      if (level <= halvings) see(level, low_[level]);
    }
    for (u32 level = kUnrolled; level < halvings; ++level) see(level + 1, high[level - kUnrolled]);
  }

 private:
  using Values = PerLane<float, Lanes>;
  static constexpr u32 kUnrolled = 3;
  static constexpr u32 kMostHalvings = 20;

  SLUICE_HOST_DEVICE static float higher(float one, float other) {
#ifdef __CUDA_ARCH__
    return fmaxf(one, other);
#else
    return one > other ? one : other;
#endif
  }

  // Between the two points of this level that make one of the next.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 shift(u32 level) const { return ((points_ >> level) + 1) / 2 * step_; }

  template <u32 Level>
  SLUICE_HOST_DEVICE float point(const float* at, u32 lane) {
    float sum = 0;
    if constexpr (Level == 0) {
      sum = at[lane];
      for (u32 turn = 1; turn < Turns; ++turn) sum += (at + turn_starts_[turn])[lane];
    } else {
      sum = point<Level - 1>(at, lane);
      sum += point<Level - 1>(at + low_shifts_[Level - 1], lane);
    }
    low_[Level][lane] = higher(sum, low_[Level][lane]);
    return sum;
  }

  template <u32 Level>
  SLUICE_HOST_DEVICE Values points(const float* at) {
    Values sums;
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] = point<Level>(at, lane);
    return sums;
  }

  SLUICE_HOST_DEVICE void tree(const float* at, u32 level, Values* high) {
    if (level == 0) points<0>(at);
    if (level == 1) points<1>(at);
    if (level == 2) points<2>(at);
    if (level < kUnrolled) return;
    // The bits of a branch's number say which of the sums above it have their first half waiting.
    std::array<Values, kMostHalvings - kUnrolled> waiting;
    for (u32 branch = 0;; ++branch) {
      Values sums = points<kUnrolled>(at);
      u32 above = 0;
      for (; (branch >> above & 1U) != 0; at -= shift(kUnrolled + above++)) {
        SLUICE_INDEPENDENT_LANES
        for (u32 lane = 0; lane < Lanes; ++lane) {
          sums[lane] += waiting[above][lane];
          high[above][lane] = higher(sums[lane], high[above][lane]);
        }
      }
      if (kUnrolled + above == level) return;
      waiting[above] = sums;
      at += shift(kUnrolled + above);
    }
  }

  u32 points_;
  u32 step_;
  std::array<u32, Turns> turn_starts_;
  std::array<u32, kUnrolled> low_shifts_;
  std::array<Values, kUnrolled + 1> low_{};
};

// ChangeQueue a segment's trials by a positive measure, and of equals puts the first ahead.
SLUICE_HOST_DEVICE inline u64 fold_key(float measure, u32 trial) {
  return (u64{std::bit_cast<u32>(measure)} << 32U) | ~trial;
}

// Leaves in each segment's summary its trial of the greatest excess, and of the greatest score if that may be the best.
struct FoldJob {
  Segments segments;
  u32 count;  // of searched segments
  FoldPlan plan;
  const float* levels;
  Desk desk;

  template <u32 Lanes>
  struct Group {
    const float* powers;
    u32 step;
    PerLane<float, Lanes> scales;  // 1 over the mean, or 0 for a lane with no segment
    PerLane<SegmentSummary*, Lanes> summaries;
    float least_score;
  };

  // A little under the best so far, for rounding. Any trial with an excess scores over 1.
  [[nodiscard]] SLUICE_HOST_DEVICE float least_score() const {
    return 0.999F * std::clamp(desk.best_score(SignalKind::pulse), 0.F, 1.F);
  }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void fold(const Group<Lanes>& group, u32 number) const {
    const FoldTrial base = plan.base_fold(number);
    const auto see = [&](u32 halvings, const PerLane<float, Lanes>& peaks) {
      weigh<Lanes>(group, {base.turns, base.stretch, halvings}, (number << FoldPlan::kHalvingBits) + halvings, peaks);
    };
    if (base.turns == 3) FoldWalk<3, Lanes>(base.stretch, group.step).walk(group.powers, plan.halvings(), see);
    if (base.turns == 4) FoldWalk<4, Lanes>(base.stretch, group.step).walk(group.powers, plan.halvings(), see);
    if (base.turns == 5) FoldWalk<5, Lanes>(base.stretch, group.step).walk(group.powers, plan.halvings(), see);
  }

 private:
  template <u32 Lanes>
  SLUICE_HOST_DEVICE void weigh(const Group<Lanes>& group, const FoldTrial& trial, u32 number,
                                const PerLane<float, Lanes>& peaks) const {
    const float level = levels[plan.slot_of(trial)];
    const auto terms = static_cast<float>(trial.terms());
    const float least = terms * (1 + (group.least_score * (level - 1)));
    u32 notable = 0;
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < Lanes; ++lane) notable |= (peaks[lane] * group.scales[lane] > least ? 1U : 0U) << lane;
    for (; notable != 0; notable &= notable - 1) {
      const u32 lane = Lanes == 1 ? 0 : static_cast<u32>(std::countr_zero(notable));
      const float peak = peaks[lane] * group.scales[lane] / terms;
      if (peak > 1) raise_to(&group.summaries[lane]->score_key, fold_key((peak - 1) / (level - 1), number));
      if (peak > level) raise_to(&group.summaries[lane]->excess_key, fold_key(peak - level, number));
    }
  }
};

void fold_on_cpu(const FoldJob& job, std::byte* scratch);
void fold_on_gpu(const Queue& queue, const FoldJob& job);

inline constexpr u32 kFoldLanes = 16;
constexpr u64 fold_scratch_bytes(u32 width) {
  return u64{width} * kFoldLanes * sizeof(float);
}

// Hands in what the folds left in the summaries.
struct JudgePulses {
  FoldJob job;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first_bin) const {
    for (u64 bin = first_bin; bin < first_bin + Lanes; ++bin) {
      const SegmentSummary& summary = job.segments.summaries[(row * job.segments.powers.length) + bin];
      if (summary.excess_key != 0) offer(row, bin, summary.excess_key, /*reported=*/true);
      if (summary.score_key != 0) offer(row, bin, summary.score_key, /*reported=*/false);
    }
  }

 private:
  SLUICE_HOST_DEVICE void offer(u64 row, u64 bin, u64 key, bool reported) const {
    const BinSegment segment = job.segments.at(static_cast<u32>(row), static_cast<u32>(bin));
    const u32 trial = ~static_cast<u32>(key);
    const auto measure = std::bit_cast<float>(static_cast<u32>(key >> 32U));
    const float level = job.levels[job.plan.slot_of(job.plan.trial(trial))];
    job.desk.offer({.standing = {reported ? kNoScore : measure, segment.order + ReportOrder::kLastRank},
                    .kind = SignalKind::pulse,
                    .reported = reported,
                    .bin = segment.bin,
                    .place = segment.start,
                    .detail = trial,
                    .peak = reported ? measure + (level - 1) : measure * (level - 1),
                    .mean = segment.summary->mean,
                    .threshold = level - 1});
  }
};

}  // namespace sluice
