// Moments that leave outliers out: a guess from a few samples, and passes that refine it.
//
// A short tile is one piece, which takes every pass while it is in fast memory. A long one takes the first passes on a
// sample of itself, and is then read once. Only if that shows the sample to have misled is it read again.
#pragma once

#include "sluice/kernels/noise/plain_moments.hpp"

namespace sluice {

// The sums of a pass, in deviations from the mean before it.
template <class Sum>
using ZoneSums = std::array<Sum, 7>;

// What is known of one tile of one series.
struct NoiseEstimate {
  enum Zone : std::uint8_t { kCore = 0, kShoulders = 3, kSignals = 6 };  // each has a count, a sum and squares

  double count = 0;  // 0 until a pass has seen all the samples
  double mean = 0;
  double deviation = 0;  // with none, the next pass leaves nothing out
  bool never_negative = false;
  bool is_settled = false;
};

// A first estimate, from all the finite samples.
class PlainGuess {
 public:
  SLUICE_HOST_DEVICE void add(double sample) {
    if (!is_finite(sample)) return;
    if (sums_.count == 0) sums_.centre = sample;
    const double offset = sample - sums_.centre;
    sums_ = {sums_.centre, sums_.count + 1, sums_.sum + offset, sums_.squares + (offset * offset)};
    never_negative_ = never_negative_ && sample >= 0;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE NoiseEstimate result() const {
    return {sums_.count, sums_.mean(), sums_.deviation(), never_negative_};
  }

 private:
  PlainSums sums_;
  bool never_negative_ = true;
};

// One pass over one tile of one series.
template <class Real>
class ClippingPass {
 public:
  using Terms = std::array<Real, 6>;

  SLUICE_HOST_DEVICE ClippingPass(const NoiseEstimate& before, const Clipping& stated, bool follows_medians)
      : before_(before),
        clipping_(clipping_for(before, stated)),
        // Later passes recover from a limit that was too tight, but not from one that let a cluster of outliers in.
        reach_(follows_medians ? 0.75 : 1),
        centre_(static_cast<Real>(before.mean)),
        // A median distance understates the deviation of powers.
        scale_(scale_for(before, follows_medians ? 1 + (clipping_.skewness * clipping_.skewness / 10) : 1)) {}

  [[nodiscard]] SLUICE_HOST_DEVICE Terms terms() const {
    const auto limit = [&](double deviations) {
      return before_.deviation > 0 ? static_cast<Real>(deviations) : std::numeric_limits<Real>::max();
    };
    return {centre_,
            scale_,
            -limit(reach_ * clipping_.below),
            limit(reach_ * clipping_.above),
            -limit(as_rare_as(Clipping::kCoreSigmas, -clipping_.skewness)),
            limit(as_rare_as(Clipping::kCoreSigmas, clipping_.skewness))};
  }

  SLUICE_HOST_DEVICE static void add(ZoneSums<Real>& sums, Real sample, const Terms& terms) {
    const Real offset = (sample - terms[0]) * terms[1];
    const auto lies_between = [&](Real lowest, Real highest) { return (offset >= lowest) & (offset <= highest); };
    const auto add_to = [&](u32 zone, bool lies_there) {
      sums[zone] = lies_there ? sums[zone] + 1 : sums[zone];
      sums[zone + 1] = lies_there ? sums[zone + 1] + offset : sums[zone + 1];
      sums[zone + 2] = lies_there ? std::fma(offset, offset, sums[zone + 2]) : sums[zone + 2];
    };
    const bool in_core = lies_between(terms[4], terms[5]);
    add_to(NoiseEstimate::kCore, in_core);
    add_to(NoiseEstimate::kShoulders, lies_between(terms[2], terms[3]) & !in_core);
    Real& signals = sums[NoiseEstimate::kSignals];
    signals = std::abs(offset) > Real{Clipping::kSignalDeviations} ? signals + 1 : signals;
  }

  template <class Sum>
  [[nodiscard]] SLUICE_HOST_DEVICE NoiseEstimate refined(const ZoneSums<Sum>& sums) const {
    const auto zone = [&](u32 first) { return PlainSums{0, sums[first], sums[first + 1], sums[first + 2]}; };
    const PlainSums core = zone(NoiseEstimate::kCore);
    const PlainSums shoulders = zone(NoiseEstimate::kShoulders);
    if (core.count + shoulders.count == 0) return before_;
    // A core that is constant, or wider than it was taken to be, is no measure for its shoulders.
    const double weight =
        varies(core) && core.squares < core.count
            ? clipping_.shoulder_weight(core.squares, shoulders.squares, shoulders.count, sums[NoiseEstimate::kSignals])
            : 1;
    const PlainSums kept{0, core.count + (weight * shoulders.count), core.sum + (weight * shoulders.sum),
                         core.squares + (weight * shoulders.squares)};
    // Where only outliers vary, as in 1-bit data that is mostly 0, they are the noise.
    if (!varies(kept) && before_.count != 0) return before_;
    const double unit = 1 / double{scale_};
    return {core.count + shoulders.count, centre_ + (kept.mean() * unit), varies(kept) ? kept.deviation() * unit : 0,
            before_.never_negative};
  }

 private:
  // A series that is never negative may be power, whose tail is as long as its deviation is large beside its mean.
  SLUICE_HOST_DEVICE static Clipping clipping_for(const NoiseEstimate& noise, const Clipping& stated) {
    constexpr double kMostSkewed = 2.83;  // the square of a real Gaussian
    if (!noise.never_negative || noise.mean <= 0 || stated.skewness < 0) return stated;
    return Clipping(std::max(stated.skewness, std::min(2 * noise.deviation / noise.mean, double{kMostSkewed})));
  }

  // Samples are scaled so that their squares neither overflow nor vanish.
  SLUICE_HOST_DEVICE static Real scale_for(const NoiseEstimate& noise, double correction) {
    const double size = noise.deviation > 0 ? noise.deviation * correction : std::abs(noise.mean);
    return size > 0 ? static_cast<Real>(std::min(1 / size, double{std::numeric_limits<Real>::max()})) : 1;
  }

  // By more than rounding. Squares that overflowed for want of a scale tell nothing.
  SLUICE_HOST_DEVICE static bool varies(const PlainSums& sums) {
    return is_finite(sums.squares) && sums.sum * sums.sum < sums.squares * sums.count * (1 - 1e-5);
  }

  NoiseEstimate before_;
  Clipping clipping_;
  double reach_;  // the share of the limits of outliers that applies
  Real centre_;
  Real scale_;
};

struct NoiseEstimates {
  static constexpr std::uint8_t kNeverNegative = 1;
  static constexpr std::uint8_t kSettled = 2;

  Moments moments;
  std::uint8_t* flags;

  [[nodiscard]] SLUICE_HOST_DEVICE bool is_settled(u64 at) const { return (flags[at] & kSettled) != 0; }
  [[nodiscard]] SLUICE_HOST_DEVICE NoiseEstimate load(u64 at) const {
    return {moments.count[at], moments.mean[at], moments.deviation[at], (flags[at] & kNeverNegative) != 0};
  }
  SLUICE_HOST_DEVICE void store(u64 at, const NoiseEstimate& noise) const {
    moments.count[at] = noise.count;
    moments.mean[at] = noise.mean;
    moments.deviation[at] = noise.deviation;
    flags[at] = (noise.never_negative ? kNeverNegative : 0) | (noise.is_settled ? kSettled : 0);
  }
};

// What the Ops below add up.
template <class Real>
struct InZones {
  using Value = Real;
  using Sum = Real;
  using Pass = ClippingPass<Real>;
  static constexpr u32 kTerms = std::tuple_size_v<typename Pass::Terms>;
  static constexpr u32 kSums = std::tuple_size_v<ZoneSums<Real>>;

  Clipping clipping;
  NoiseEstimates estimates;

  SLUICE_HOST_DEVICE static void add(ZoneSums<Real>& sums, Real sample, const typename Pass::Terms& terms) {
    Pass::add(sums, sample, terms);
  }
};

// One pass over the pieces of long tiles, as far as those are not settled.
template <class Real>
struct SumInZones : InZones<Real> {
  ZoneSums<Real>* parts;

  template <class Block>
  SLUICE_HOST_DEVICE void run(Block& block) const {
    if (!block.any_slot([&](u64 result) { return !this->estimates.is_settled(result); })) return;
    block.read();
    block.for_each_slot([&](const auto& slot) {
      slot.set_terms(ClippingPass<Real>(this->estimates.load(slot.result), this->clipping, false).terms());
    });
    block.sum();
    block.for_each_slot([&](const auto& slot) { parts[slot.part] = slot.sums(); });
  }
};

// The guess and the passes over one piece, which is a whole tile or a sample of one.
template <class Real>
struct EstimateNoise : InZones<Real> {
  using Pass = ClippingPass<Real>;
  using InZones<Real>::clipping;
  using InZones<Real>::estimates;

  bool is_sample;

  template <class Block>
  SLUICE_HOST_DEVICE void run(Block& block) const {
    block.read();
    const u32 passes = is_sample ? 2 : 3;
    for (u32 done = 0;; ++done) {
      block.for_each_slot([&](const auto& slot) { advance(slot, done, passes); });
      if (done == passes) return;
      block.sum();
    }
  }

 private:
  // Takes in the pass that is done, if there is one, and sets the next one up.
  template <class OwnSlot>
  SLUICE_HOST_DEVICE void advance(const OwnSlot& slot, u32 done, u32 passes) const {
    constexpr double kLeastOfSample = 16;
    NoiseEstimate noise = done == 0 ? guess(slot) : estimates.load(slot.result);
    if (done != 0) noise = Pass(noise, clipping, done == 1 && noise.count == 0).refined(slot.sums());
    if (done < passes) slot.set_terms(Pass(noise, clipping, done == 0 && noise.count == 0).terms());
    if (done == passes && is_sample) {
      if (noise.count < kLeastOfSample) noise.deviation = 0;
      noise.count = 0;
    }
    estimates.store(slot.result, noise);
  }

  // From medians if they can tell, and otherwise from all the samples.
  template <class OwnSlot>
  SLUICE_HOST_DEVICE static NoiseEstimate guess(const OwnSlot& slot) {
    constexpr u32 kPicks = RoughNoise<Real>::kValues;
    constexpr u32 kLeastToTell = 8;
    std::array<Real, kPicks> picks;
    const u32 span = std::max(slot.size, u32{kPicks});
    for (u32 first = 0; first < kPicks; first += kBatchRows) {
      // Unevenly spaced, so that no period of the signal can match them.
      const Batch<Real> some = slot.series.batch([&](u32 index) {
        const u32 pick = first + index;
        return (pick * span / kPicks) + (span / kPicks * (pick * pick * 7 % kPicks) / kPicks);
      });
      for (u32 index = 0; index < kBatchRows && first + index < kPicks; ++index) picks[first + index] = some[index];
    }
    const RoughNoise<Real> rough(picks);
    if (rough.count >= kLeastToTell && rough.deviation > 0) return {0, rough.median, rough.deviation, rough.least >= 0};

    PlainGuess all;
    for (u32 top = 0; top < slot.size; top += kBatchRows) {
      for (const Real sample : slot.series.batch([&](u32 index) { return top + index; })) all.add(sample);
    }
    return all.result();
  }
};

// Takes in a pass over all the pieces of a long tile. If that changes little, another would change next to nothing.
template <class Real>
struct RefineEstimates {
  using Part = ZoneSums<Real>;
  using Total = ZoneSums<double>;

  Clipping clipping;
  NoiseEstimates estimates;

  template <class Sum>
  SLUICE_HOST_DEVICE static void add(Total& total, const ZoneSums<Sum>& more) {
    for (u32 index = 0; index < total.size(); ++index) total[index] += more[index];
  }
  [[nodiscard]] SLUICE_HOST_DEVICE bool wants(u64 at) const { return !estimates.is_settled(at); }

  SLUICE_HOST_DEVICE void finish(u64 at, const Total& sums) const {
    const NoiseEstimate before = estimates.load(at);
    NoiseEstimate after = ClippingPass<Real>(before, clipping, false).refined(sums);
    // Noise alone hardly depends on the limits, but how much of a signal's wings is let in does.
    const bool holds_signal = sums[NoiseEstimate::kSignals] > after.count / 200;
    after.is_settled = std::abs(after.deviation - before.deviation) <= before.deviation * (holds_signal ? 0.03 : 0.3) &&
                       std::abs(after.mean - before.mean) <= before.deviation * 0.5;
    estimates.store(at, after);
  }
};

}  // namespace sluice
