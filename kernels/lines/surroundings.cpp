#include "sluice/kernels/lines/surroundings.hpp"

#include <utility>

#include "sluice/kernels/noise/median.hpp"

namespace sluice {
namespace {

constexpr u64 kWidthsAround = 5;  // to the middle of a profile's flanks

double median_value(std::span<const LineSample> samples) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), &LineSample::value);
  return median_in_place(values);
}

}  // namespace

Surroundings::Surroundings(std::span<const LineSample> samples, SampleRange box, const LineProfile::Baseline& baseline,
                           double noise)
    : box_(box),
      all_{saturating_sub(box.first, kWidthsAround * box.size()),
           std::min(box.end + (kWidthsAround * box.size()), samples.size())},
      noise_(noise) {
  for (u64 index = all_.first; index < all_.end; ++index)
    sums_.push_back(sums_.back() + baseline.excess(samples, index));
}

Surroundings::Surroundings(std::span<const LineSample> samples, const LineProfile& profile, u64 box)
    : Surroundings(samples, {box * profile.stride(), (box * profile.stride()) + profile.width()}, profile.baseline(box),
                   profile.noise(box) * std::sqrt(static_cast<double>(profile.width()))) {}

std::optional<Surroundings> Surroundings::between_flanks(std::span<const LineSample> samples, SampleRange box,
                                                         bool is_power) {
  constexpr u64 kParts = 4;  // of a flank
  const u64 width = box.size();
  const u64 gap = width * 3 / 4;
  const u64 length = std::min(saturating_sub(std::min(box.first, samples.size() - box.end), gap), 2 * width);
  if (length < std::max(width / 2, kParts)) return std::nullopt;
  const std::array firsts{box.first - gap - length, box.end + gap};
  const double lower = median_value(samples.subspan(firsts[0], length));
  const double upper = median_value(samples.subspan(firsts[1], length));
  const LineProfile::Baseline baseline{static_cast<double>(box.first + box.end - 1) / 2, (lower + upper) / 2,
                                       (upper - lower) / static_cast<double>(firsts[1] - firsts[0]), is_power};
  Surroundings near(samples, box, baseline, samples[box.first].noise);
  // What the parts of the flanks have beyond white noise is a ripple, which the line's own width would not average.
  const u64 part = length / kParts;
  double squares = 0;
  for (const u64 first : firsts) {
    for (u64 index = 0; index < kParts; ++index) {
      const double excess = near.mean({first + (index * part), first + ((index + 1) * part)});
      squares += excess * excess;
    }
  }
  const double white = near.noise_ * near.noise_;
  const double ripple = std::max((squares / (2 * (kParts - 1))) - (white / static_cast<double>(part)), 0.0);
  near.noise_ = std::sqrt(white + (ripple * static_cast<double>(width)));
  // A step has all its height against one flank.
  const bool is_peak = near.mean(box) * (is_power ? baseline.level : 1) > std::abs(upper - lower);
  return is_peak ? std::optional(std::move(near)) : std::nullopt;
}

std::optional<Surroundings> Surroundings::of_wide_line(std::span<const LineSample> samples, SampleRange range,
                                                       bool is_power) {
  constexpr int kMostRounds = 8;
  for (int round = 0;; ++round) {
    std::optional<Surroundings> near = between_flanks(samples, range, is_power);
    if (!near || round == kMostRounds) return near;
    const SampleRange before = std::exchange(range, near->upper_half());
    if (8 * range.size() < 9 * before.size() && 8 * before.size() < 9 * range.size()) return near;
  }
}

// It moves the two ends in turn.
template <class Score>
SampleRange Surroundings::best(SampleRange range, const Score& score) const {
  const u64 lowest = std::max(saturating_sub(box_.first, box_.size()), all_.first);
  const u64 highest = std::min(box_.end + box_.size(), all_.end);
  for (double before = -HUGE_VAL; score(range) > before;) {
    before = score(range);
    for (u64 first = lowest; first < range.end; ++first) {
      if (score({first, range.end}) > score(range)) range.first = first;
    }
    for (u64 end = range.first + 1; end <= highest; ++end) {
      if (score({range.first, end}) > score(range)) range.end = end;
    }
  }
  return range;
}

SampleRange Surroundings::matched() const {
  return best(box_, [&](SampleRange range) { return snr(range); });
}

SampleRange Surroundings::upper_half() const {
  SampleRange half = matched();
  // The matched range of a line with strong wings is too wide to give its height, so there is a second round.
  for (int round = 0; round < 2; ++round) {
    const u64 rim = half.size() / 4;
    const double height = mean({half.first + rim, half.end - rim});
    half = best(half, [&](SampleRange range) { return sum(range) - (height / 2 * static_cast<double>(range.size())); });
  }
  return half;
}

SampleRange Surroundings::with_wings(SampleRange range) const {
  const u64 step = std::max<u64>(range.size() / 2, 1);
  const double least = noise_ / std::sqrt(static_cast<double>(step));
  const auto falls = [&](SampleRange next, double& latest) {
    const double earlier = std::exchange(latest, mean(next));
    return latest > least && latest < earlier + (2 * least);
  };
  const double height = mean(range);
  for (double latest = height; range.first >= all_.first + step && falls({range.first - step, range.first}, latest);)
    range.first -= step;
  for (double latest = height; range.end + step <= all_.end && falls({range.end, range.end + step}, latest);)
    range.end += step;
  return range;
}

}  // namespace sluice
