#include "sluice/kernels/series/whiten.hpp"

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

// The gains of the octaves, from the narrowest on.
class OctaveGains {
 public:
  // `excess` is an octave's noise over white noise's, and `error` its relative standard error.
  double next(double excess, double error) {
    // It takes strong evidence to leave white noise. After that, a wide octave, which is poorly known, follows the
    // trend.
    const double doubt = (gain_ == 1 ? 3 : 1) * error;
    const double expected =
        doubt < 1 ? std::clamp(last(), 1 / (excess * (1 + doubt)), 1 / (excess * (1 - doubt))) : last();
    trend_ = std::min(expected / gain_, 1.0);
    return gain_ = std::min(expected, gain_);
  }
  // Of what is left after the last octave.
  [[nodiscard]] double last() const { return gain_ * trend_; }

 private:
  double gain_ = 1;
  double trend_ = 1;
};

}  // namespace

Whitener::Whitener(u64 widest) {
  for (i64 step = 1; 2 * step <= static_cast<i64>(widest); step *= 2) {
    double variance = 0;
    for (i64 offset = -2 * step; offset <= 2 * step; ++offset) {
      const double weight = triangle(offset, step) - triangle(offset, 2 * step);
      variance += weight * weight;
    }
    white_.push_back(std::sqrt(variance));
  }
}

void Whitener::whiten(std::span<double> series, std::span<double> scratch) const {
  const u64 size = series.size();
  const u64 spacing = ceil_div(size, kMostMeasured) | 1U;
  std::span<double> narrow = scratch.first(size);
  std::span<double> wide = scratch.subspan(size, size);
  const std::span<double> distances = scratch.subspan(2 * size);
  std::ranges::transform(series, narrow.begin(), [](double value) { return std::isfinite(value) ? value : NAN; });
  OctaveGains gains;
  double gain = 1;
  double finest = 0;
  const auto lower_gain_to = [&](double lower) {
    const double share = gain - lower;
    gain = lower;
    if (share == 0) return;
    for (u64 at = 0; at < size; ++at) series[at] -= share * narrow[at];
  };
  for (u64 octave = 0; octave < white_.size(); ++octave, std::swap(narrow, wide)) {
    const u64 step = u64{1} << octave;
    widen_means(narrow, step, wide);
    u64 count = 0;
    for (u64 at = 0; at < size; at += spacing) {
      if (!std::isnan(wide[at])) distances[count++] = std::abs(narrow[at] - wide[at]);
    }
    const double noise = count == 0 ? 0 : deviation_of_distances(distances.first(count)) / white_[octave];
    if (noise == 0) return;
    if (octave == 0) finest = noise;
    const double variance =
        (1 + std::max(static_cast<double>(step) / static_cast<double>(spacing), 1.0)) / static_cast<double>(count);
    lower_gain_to(gains.next(noise / finest, 0.9 * std::sqrt(variance)));
  }
  lower_gain_to(gains.last());
}

}  // namespace sluice
