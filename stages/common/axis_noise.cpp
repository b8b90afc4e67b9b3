#include "sluice/stages/common/axis_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

constexpr u64 kMostNoiseTaps = u64{1} << 23U;
constexpr u64 kMostNoiseProducts = u64{1} << 30U;
constexpr u64 kLargestMatrix = 96;

void require_tractable(bool holds) {
  if (!holds) throw InputError("the noise cannot be followed through the sums and filters before it; give a level");
}

// Of a symmetric matrix, by Jacobi's rotations.
std::vector<double> eigenvalues_of(std::vector<std::vector<double>> matrix) {
  constexpr int kSweeps = 6;
  const auto rotate = [&](size_t one, size_t other) {
    const double angle = std::atan(2 * matrix[one][other] / (matrix[one][one] - matrix[other][other])) / 2;
    const auto turn = [cosine = std::cos(angle), sine = std::sin(angle)](double& x, double& y) {
      std::tie(x, y) = std::pair{(cosine * x) + (sine * y), (cosine * y) - (sine * x)};
    };
    for (std::vector<double>& row : matrix) turn(row[one], row[other]);
    for (size_t column = 0; column < matrix.size(); ++column) turn(matrix[one][column], matrix[other][column]);
  };
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t row = 0; row < matrix.size(); ++row) {
      for (size_t column = 0; column < row; ++column) {
        if (matrix[row][column] != 0) rotate(row, column);
      }
    }
  }
  std::vector<double> diagonal(matrix.size());
  for (size_t row = 0; row < matrix.size(); ++row) diagonal[row] = matrix[row][row];
  return diagonal;
}

// Of a correlation, at this many radians a sample.
double spectrum_of(const std::vector<double>& correlation, double frequency) {
  double sum = correlation[0];
  for (size_t lag = 1; lag < correlation.size(); ++lag)
    sum += 2 * correlation[lag] * std::cos(frequency * static_cast<double>(lag));
  return sum;
}

}  // namespace

u64 AxisNoise::taps_after(u64 length) const {
  const u64 taps = saturating_add(taps_.size(), saturating_mul(length - 1, stride_));
  require_tractable(taps <= kMostNoiseTaps && taps * correlation_.size() <= kMostNoiseProducts);
  return taps;
}

AxisNoise AxisNoise::filtered(const std::vector<double>& taps) const {
  require_tractable(taps.size() * taps_.size() <= kMostNoiseProducts);
  AxisNoise result = *this;
  result.taps_.assign(taps_after(taps.size()), 0);
  for (size_t tap = 0; tap < taps.size(); ++tap) {
    for (size_t own = 0; own < taps_.size(); ++own) result.taps_[(tap * stride_) + own] += taps[tap] * taps_[own];
  }
  return result;
}

AxisNoise AxisNoise::summed(u64 length) const {
  AxisNoise result = *this;
  std::vector<double>& sums = result.taps_;
  sums.resize(taps_after(length));
  const u64 width = length * stride_;
  for (u64 tap = stride_; tap < sums.size(); ++tap)
    sums[tap] += sums[tap - stride_] - (tap >= width && tap - width < taps_.size() ? taps_[tap - width] : 0);
  return result;
}

AxisNoise AxisNoise::integrated(u64 length) const {
  // Sums that are far longer than the correlation are independent, and serve as inputs whatever their length.
  constexpr u64 kFarLonger = 128;
  if (taps_.size() > 1 || length < kFarLonger * (correlation_.size() - 1)) {
    AxisNoise result = summed(length);
    result.stride_ *= length;
    return result;
  }
  const auto count = static_cast<double>(length);
  AxisNoise result;
  result.taps_ = taps_;
  result.mean_weight_ = mean_weight_ * count;
  result.input_samples_ = input_samples_ * count;
  result.input_variance_ = density() * count;
  result.input_parts_ = parts_of_long_sum();
  for (GammaSum::Term& part : result.input_parts_) part.powers *= count;
  return result;
}

AxisNoise AxisNoise::restarted() const {
  require_tractable(saturating_mul(reach(), taps_.size() * correlation_.size()) <= kMostNoiseProducts);
  std::vector<double> correlation(reach());
  const double whole = variance();
  for (u64 lag = 0; lag < correlation.size(); ++lag) correlation[lag] = covariance(lag) / whole;
  return AxisNoise(correlation);
}

AxisNoise AxisNoise::squared() const {
  AxisNoise result = restarted();
  result.amplitudes_ = result.correlation_;
  for (double& correlation : result.correlation_) correlation *= correlation;
  return result;
}

// What one mean has taken away, a longer one cannot take again.
void AxisNoise::subtract_mean(double length, bool of_own_samples) {
  const double weight = 1 / (length * static_cast<double>(stride_));
  if (weight > std::abs(mean_weight_)) mean_weight_ = of_own_samples ? weight : -weight;
}

double AxisNoise::covariance(u64 lag) const {
  double sum = 0;
  const i64 longest = std::ssize(correlation_) - 1;
  for (i64 apart = -longest; apart <= longest; ++apart) {
    const i64 shift = std::abs(static_cast<i64>(lag * stride_) + apart);
    if (shift >= std::ssize(taps_)) continue;
    sum += correlation_[std::abs(apart)] * std::inner_product(taps_.begin() + shift, taps_.end(), taps_.begin(), 0.0);
  }
  return sum * input_variance_;
}

double AxisNoise::density() const {
  return spectrum_of(correlation_, 0) * input_variance_;
}

double AxisNoise::share_left() const {
  constexpr double kLeastShare = 1e-3;  // the formula is for means over far more than a sample's inputs
  const double gain = std::accumulate(taps_.begin(), taps_.end(), 0.0);
  return std::max(1 - (mean_weight_ * gain * gain * density() / variance()), kLeastShare);
}

double AxisNoise::redundancy() const {
  constexpr u64 kLagsTried = 32;
  const u64 step = ceil_div(reach(), kLagsTried);
  const double whole = variance();
  double sum = 1;
  for (u64 lag = ceil_div(step, 2); lag < reach(); lag += step)
    sum += 2 * static_cast<double>(step) * std::pow(covariance(lag) / whole, 2);
  return sum;
}

// The taps' autocorrelation is taken for straight between lags of 2^j, which makes the filter a mix of plain sums of
// those lengths. A sum of m has a variance of m^2 / 2k in each octave k from m on, up to the length of the mean.
std::vector<AxisNoise::Octave> AxisNoise::octaves() const {
  constexpr double kLongestMean = 0x1p32;
  // A mean that slides about its samples follows a random walk as well as one over a shorter, fixed block. One over
  // earlier samples lags behind.
  const double block = mean_weight_ > 0 ? 0.5 : -2;
  const double mean_length = mean_weight_ == 0 ? kLongestMean : block / mean_weight_;
  const auto overlap = [&](u64 lag) {
    return lag < taps_.size()
               ? std::inner_product(taps_.begin() + static_cast<i64>(lag), taps_.end(), taps_.begin(), 0.0)
               : 0;
  };
  const double whole = overlap(0) * share_left();
  std::vector<Octave> octaves;
  double slope = overlap(0) - overlap(1);
  double of_shorter_sums = 0;
  for (u64 lag = 1; static_cast<double>(lag) < mean_length; lag *= 2) {
    const auto length = static_cast<double>(lag);
    const double next_slope = (overlap(lag) - overlap(2 * lag)) / length;
    of_shorter_sums += (std::exchange(slope, next_slope) - next_slope) * length * length;
    const double part_left = std::min((mean_length / length) - 1, 1.0);
    octaves.push_back({length * input_samples_, of_shorter_sums / (2 * length) * part_left / whole});
  }
  return octaves;
}

// For each input. The eigenvalues of a long correlation matrix are spread as its spectrum is (Szegő's theorem).
std::vector<GammaSum::Term> AxisNoise::parts_of_long_sum() const {
  if (amplitudes_.size() == 1) return input_parts_;
  const size_t frequencies = 4 * amplitudes_.size();
  require_tractable(frequencies * amplitudes_.size() <= kMostNoiseTaps);
  const double share = 1 / static_cast<double>(frequencies);
  std::vector<GammaSum::Term> parts(frequencies);
  for (size_t index = 0; index < frequencies; ++index)
    parts[index] = {spectrum_of(amplitudes_, std::numbers::pi * share * (static_cast<double>(index) + 0.5)), share};
  return parts;
}

std::vector<GammaSum::Term> AxisNoise::independent_parts() const {
  constexpr double kLongSum = 8;  // in lengths of the correlation
  std::vector<GammaSum::Term> parts;
  if (amplitudes_.size() == 1 || taps_.size() > kLargestMatrix || std::ranges::min(taps_) < 0) {
    require_tractable(amplitudes_.size() == 1 || static_cast<double>(taps_.size()) >= kLongSum * density());
    for (const double tap : taps_) {
      if (parts.empty() || parts.back().weight != tap) parts.push_back({tap, 0});
      ++parts.back().powers;
    }
    return GammaSum::products(parts, parts_of_long_sum());
  }

  std::vector matrix(taps_.size(), std::vector<double>(taps_.size()));
  for (size_t row = 0; row < taps_.size(); ++row) {
    for (size_t lag = 0; lag <= row && lag < amplitudes_.size(); ++lag)
      matrix[row][row - lag] = matrix[row - lag][row] = std::sqrt(taps_[row] * taps_[row - lag]) * amplitudes_[lag];
  }
  for (const double eigenvalue : eigenvalues_of(matrix)) parts.push_back({eigenvalue, 1});
  return parts;
}

}  // namespace sluice
