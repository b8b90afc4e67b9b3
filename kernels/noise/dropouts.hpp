// Leaves dropouts out of robust moments. Recorders and cleaners fill in for lost samples with a constant, which would
// shrink the deviation that the noise beside it is divided by.
#pragma once

#include "sluice/kernels/noise/clipped_moments.hpp"

namespace sluice {

// One tile of one series, seen as short runs. A run is *quiet* if it changes far less than the liveliest does.
class TileRuns {
 public:
  static constexpr u32 kShortestTile = 64;

  struct Survey {
    u32 quiet = 0;
    u32 lively = 0;  // many of their samples differ from the one before, as those of noise do
    u32 others = 0;
  };

  // `skipped` is null, or has a mark for each position.
  SLUICE_HOST_DEVICE TileRuns(const AnySamples& samples, u64 first, u64 pitch, u64 size, const std::uint8_t* skipped)
      : samples_(samples),
        skipped_(skipped),
        first_(first),
        pitch_(pitch),
        length_(size < 4 * kShortestTile ? 16 : 32),
        runs_(size / length_),
        probes_(static_cast<u32>(std::min(runs_, std::clamp<u64>(size / kShortestTile, 8, 32)))) {}

  // Looks at four samples of a few runs. Plain noise, which has no quiet run, costs no more than that.
  SLUICE_HOST_DEVICE bool may_have_quiet_runs() {
    constexpr double kQuietShare = 0.01;
    double liveliest = 0;
    double calmest = std::numeric_limits<double>::infinity();
    for (u32 probe = 0; probe < probes_; ++probe) {
      const PerLane<double, 4> values = samples_.load_spaced<double, 4>(first_ + (start_of(probe) * pitch_), pitch_);
      const double one = std::abs(values[1] - values[0]);
      const double two = std::abs(values[2] - values[1]);
      const double three = std::abs(values[3] - values[2]);
      if (!is_finite(one + two + three)) continue;
      // A spike makes only two of the steps large.
      liveliest = std::max(liveliest, std::min(one, std::min(two, three)));
      calmest = std::min(calmest, std::max(one, std::max(two, three)));
    }
    quiet_step_ = kQuietShare * liveliest;
    return calmest <= quiet_step_;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Survey survey() const {
    Survey survey;
    for (u32 probe = 0; probe < probes_; ++probe) survey.quiet += changes_from(start_of(probe), 1) == 0 ? 1 : 0;
    for (u32 probe = 0; probe < probes_ && survey.quiet != 0; ++probe) {
      const std::int32_t changes = changes_from(start_of(probe), static_cast<std::int32_t>(length_ / 4));
      if (changes > 0) ++(changes == static_cast<std::int32_t>(length_ / 4) ? survey.lively : survey.others);
    }
    return survey;
  }

  // Of the runs that are not quiet. Of a long tile it takes only some, since one thread does it all.
  [[nodiscard]] SLUICE_HOST_DEVICE NoiseEstimate measure(const Clipping& clipping) const {
    constexpr u64 kMostRuns = 256;
    constexpr u32 kPasses = 3;
    const u64 step = ceil_div(runs_, kMostRuns);
    const auto for_each_sample = [&](const auto& visit) {
      for (u64 start = 0; start < runs_ * length_; start += step * length_) {
        if (changes_from(start, 1) <= 0) continue;
        // A dropout beside the run may reach into it.
        u64 first = start;
        u64 end = start + length_;
        if (start != 0 && changes_from(start - length_, 1) == 0) {
          while (first < end && is_quiet_step(first - 1)) ++first;
        }
        if (end < runs_ * length_ && changes_from(end, 1) == 0) {
          while (first < end && is_quiet_step(end - 1)) --end;
        }
        for (u64 position = first; position < end; ++position) visit(at(position));
      }
    };
    PlainGuess guess;
    for_each_sample([&](double sample) { guess.add(sample); });
    NoiseEstimate noise = guess.result();
    for (u32 done = 0; done < kPasses; ++done) {
      const ClippingPass<double> pass(noise, clipping, false);
      const ClippingPass<double>::Terms terms = pass.terms();
      ZoneSums<double> sums{};
      for_each_sample([&](double sample) { ClippingPass<double>::add(sums, sample, terms); });
      noise = pass.refined(sums);
    }
    noise.count *= static_cast<double>(step);
    return noise;
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE u64 start_of(u32 probe) const {
    return (runs_ - 1) * probe / (probes_ - 1) * length_;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE double at(u64 position) const {
    if (skipped_ != nullptr && skipped_[position] != 0) return blank_sample<double>();
    return samples_.at<double>(first_ + (position * pitch_));
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool is_quiet_step(u64 from) const {
    return std::abs(at(from + 1) - at(from)) <= quiet_step_;
  }

  // The steps of a run that are not quiet, up to `most`. It is -1 if NaNs hide half of them.
  [[nodiscard]] SLUICE_HOST_DEVICE std::int32_t changes_from(u64 start, std::int32_t most) const {
    std::int32_t changes = 0;
    u64 hidden = 0;
    double before = at(start);
    for (u64 position = start + 1; position < start + length_ && changes < most; ++position) {
      const double sample = at(position);
      const double step = std::abs(sample - before);
      changes += step > quiet_step_ ? 1 : 0;
      hidden += step != step ? 1 : 0;
      before = sample;
    }
    return changes < most && 2 * hidden >= length_ ? -1 : changes;
  }

  AnySamples samples_;
  const std::uint8_t* skipped_;
  u64 first_;
  u64 pitch_;
  u64 length_;
  u64 runs_;
  u32 probes_;
  double quiet_step_ = 0;
};

// Measures a tile again if it has both dropouts and noise. Sparse counts are not lively, and stay as they are. What is
// lively in a mostly quiet tile may be noise or a bright pulse, which only the neighbouring tiles can tell; its
// deviation is negated for DrawLines. A row is a position on `outer`; a column one tile of one series.
struct LeaveOutDropouts {
  Tiling tiling;
  AnySamples samples;
  const std::uint8_t* skipped;
  Clipping clipping;
  Moments moments;

  [[nodiscard]] Grid grid() const { return {tiling.outer, tiling.tiles() * tiling.inner, 128}; }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    for (u64 column = first; column < first + Lanes; ++column) check(row, column);
  }

 private:
  SLUICE_HOST_DEVICE void check(u64 row, u64 column) const {
    const u64 tile = column / tiling.inner;
    const u64 at = (row * tiling.tiles() * tiling.inner) + column;
    if (tiling.size_of(tile) < TileRuns::kShortestTile || moments.count[at] == 0) return;
    const u64 top = (row * tiling.length) + tiling.begin_of(tile);
    TileRuns runs(samples, (top * tiling.inner) + (column - (tile * tiling.inner)), tiling.inner, tiling.size_of(tile),
                  skipped == nullptr ? nullptr : skipped + top);
    if (!runs.may_have_quiet_runs()) return;
    const auto [quiet, lively, others] = runs.survey();
    // A run at either end of a dropout is neither.
    if (quiet == 0 || others > lively + 2) return;
    if (lively < quiet) {
      moments.deviation[at] = -moments.deviation[at];
      return;
    }
    const NoiseEstimate noise = runs.measure(clipping);
    moments.count[at] = noise.count;
    moments.mean[at] = noise.mean;
    moments.deviation[at] = noise.deviation;
  }
};

}  // namespace sluice
