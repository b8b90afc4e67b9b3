#include "sluice/kernels/series/whiten.hpp"

#include <utility>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/noise/distances.hpp"

namespace sluice {
namespace {

// The weight of a sample in a triangular mean.
double triangle(i64 offset, i64 half_width) {
  return static_cast<double>(std::max<i64>(half_width - std::abs(offset), 0)) /
         static_cast<double>(half_width * half_width);
}

// From triangular means of half-width `step` to those twice as wide. A sample stands in for a neighbour that is
// missing.
void widen_means(std::span<const double> narrow, u64 step, std::span<double> wide) {
  const auto mean = [](double before, double own, double after) {
    return (((std::isnan(before) ? own : before) + (std::isnan(after) ? own : after)) / 4) + (own / 2);
  };
  const u64 size = narrow.size();
  const u64 inner_first = std::min(step, size);
  const u64 inner_end = std::max(size - inner_first, inner_first);
  for (u64 at = 0; at < inner_first; ++at) wide[at] = mean(NAN, narrow[at], at + step < size ? narrow[at + step] : NAN);
  with_widest_simd([=] {
    for (u64 at = inner_first; at < inner_end; ++at) wide[at] = mean(narrow[at - step], narrow[at], narrow[at + step]);
  });
  for (u64 at = inner_end; at < size; ++at) wide[at] = mean(narrow[at - step], narrow[at], NAN);
}

// Draws a straight line under each pulse that rises over `limit` in this octave, so that wider means do not hold it.
// Returns whether there was one.
bool bridge_pulses(std::span<double> narrow, std::span<const double> wide, u64 step, double limit) {
  const u64 size = narrow.size();
  const u64 margin = 2 * step;
  bool has_any = false;
  for (u64 at = 0; at < size; ++at) {
    if (!(narrow[at] - wide[at] > limit)) continue;
    const u64 first = saturating_sub(at, margin);
    u64 last = std::min(at + margin, size - 1);
    for (; at < last; ++at) last = narrow[at] - wide[at] > limit ? std::min(at + margin, size - 1) : last;
    const double from = std::isnan(narrow[first]) ? narrow[last] : narrow[first];
    const double to = std::isnan(narrow[last]) ? from : narrow[last];
    if (std::isnan(from)) continue;
    for (u64 under = first + 1; under < last; ++under) {
      const double line = from + ((to - from) * static_cast<double>(under - first) / static_cast<double>(last - first));
      if (!std::isnan(narrow[under])) narrow[under] = line;
    }
    has_any = true;
  }
  return has_any;
}

// The gains of the octaves, from the narrowest on.
class OctaveGains {
 public:
  // `excess` is an octave's noise over white noise's, and `error` its relative standard error. An octave that is
  // poorly known follows the trend of those before it.
  double next(double excess, double error) {
    constexpr double kLargestError = 0.35;
    constexpr double kLargestDoubt = 0.25;
    // It takes some evidence to leave white noise.
    const double doubt = gain_ == 1 ? std::min(3 * error, kLargestDoubt) : 0;
    double wanted = gain_ * trend_;
    if (error < kLargestError)
      wanted = std::clamp(wanted, 1 / (excess * (1 + (2 * error))), 1 / (excess * (1 - doubt)));
    trend_ = std::min(wanted / gain_, 1.0);
    return gain_ *= trend_;
  }

 private:
  double gain_ = 1;
  double trend_ = 1;
};

}  // namespace

Whitener::Whitener(u64 widest) {
  for (i64 step = 1; step <= static_cast<i64>(widest); step *= 2) {
    const bool is_last = 2 * step > static_cast<i64>(widest);
    double variance = 0;
    for (i64 offset = -2 * step; offset <= 2 * step; ++offset) {
      const double weight = triangle(offset, step) - (is_last ? 0 : triangle(offset, 2 * step));
      variance += weight * weight;
    }
    white_.push_back(std::sqrt(variance));
  }
}

void Whitener::whiten(std::span<double> series, std::span<double> scratch) const {
  constexpr double kPulseSigmas = 6;
  const u64 size = series.size();
  const u64 spacing = ceil_div(size, kMostMeasured) | 1U;
  std::span<double> narrow = scratch.first(size);
  std::span<double> wide = scratch.subspan(size, size);
  const std::span<double> distances = scratch.subspan(2 * size);
  std::ranges::transform(series, narrow.begin(), [](double value) { return std::isfinite(value) ? value : NAN; });
  OctaveGains gains;
  double gain = 1;
  double finest = 0;
  for (u64 octave = 0; octave < white_.size(); ++octave, std::swap(narrow, wide)) {
    const u64 step = u64{1} << octave;
    const bool is_last = octave + 1 == white_.size();
    is_last ? std::fill(wide.begin(), wide.end(), 0) : widen_means(narrow, step, wide);
    u64 count = 0;
    for (u64 at = 0; at < size; at += spacing) {
      if (!std::isnan(narrow[at])) distances[count++] = std::abs(narrow[at] - wide[at]);
    }
    const double noise = count == 0 ? 0 : deviation_of_distances(distances.first(count)) / white_[octave];
    if (noise == 0) return;
    if (octave == 0) finest = noise;
    const double variance =
        (1 + std::max(static_cast<double>(step) / static_cast<double>(spacing), 1.0)) / static_cast<double>(count);
    const double error = 0.9 * std::sqrt(variance);
    const double limit = kPulseSigmas * (1 + (2 * error)) * noise * white_[octave];
    if (!is_last && bridge_pulses(narrow, wide, step, limit)) widen_means(narrow, step, wide);
    // The mean holds this octave and all the wider ones.
    const double before = std::exchange(gain, gains.next(noise / finest, error));
    for (u64 at = 0; gain != before && at < size; ++at) series[at] -= (before - gain) * narrow[at];
  }
}

}  // namespace sluice
