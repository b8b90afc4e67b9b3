#include "sluice/stages/detectors/source_noise.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <numeric>
#include <utility>

#include "sluice/stages/common/sample_values.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

// Series are judged in short pieces, within which a baseline or a gain hardly wanders.
constexpr u64 kPieceSamples = 128;
constexpr u64 kFewestInPiece = 32;
constexpr u64 kMostJudgedPieces = 16384;
constexpr size_t kFewestPieces = 16;
constexpr double kStandardErrors = 4;

// Returns the deviation that it had, or 0 if the piece is constant or has a NaN.
double standardize_piece(std::vector<double>& piece) {
  const auto count = static_cast<double>(piece.size());
  const double mean = std::reduce(piece.begin(), piece.end()) / count;
  for (double& sample : piece) sample -= mean;
  const double deviation = std::sqrt(std::inner_product(piece.begin(), piece.end(), piece.begin(), 0.0) / (count - 1));
  if (!std::isnormal(deviation) || std::ranges::min(piece) == std::ranges::max(piece)) return 0;
  for (double& sample : piece) sample /= deviation;
  return deviation;
}

// Spreads equal samples evenly over the step between counts, so that quantiles do not move in whole steps. Returns
// that step.
double spread_ties(std::vector<double>& sorted) {
  double step = sorted.back() - sorted.front();
  for (size_t index = 1; index < sorted.size(); ++index) {
    if (sorted[index] != sorted[index - 1]) step = std::min(step, sorted[index] - sorted[index - 1]);
  }
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = std::find_if(first, sorted.end(), [value = *first](double other) { return other != value; });
    const auto ties = static_cast<double>(end - first);
    for (double place = 0.5; first != end; ++first, ++place) *first += step * ((place / ties) - 0.5);
  }
  return step;
}

bool has_outlier(const std::vector<double>& sorted) {
  constexpr double kMostSpreads = 2.6;  // five deviations of a Gaussian
  const size_t sixth = sorted.size() / 6;
  const double median = sorted[sorted.size() / 2];
  const double spread = sorted[sorted.size() - 1 - sixth] - sorted[sixth];
  return std::max(sorted.back() - median, median - sorted.front()) > kMostSpreads * spread;
}

// Three ranks in a sorted piece. Skewness s bends a Gaussian's quantile z into z + s (z^2 - 1) / 6, so the samples at
// these ranks measure it.
class RankTriple {
 public:
  RankTriple(std::array<size_t, 3> ranks, size_t samples) : ranks_(ranks) {
    constexpr double kOffset = 0.41;  // in Blom's formula for a rank's mean; it suits the second of 32 to 128
    for (size_t index = 0; index < ranks.size(); ++index) {
      const double share =
          (static_cast<double>(ranks[index]) + 1 - kOffset) / (static_cast<double>(samples) + 1 - (2 * kOffset));
      gaussian_[index] = quantile(boost::math::normal(), share);
    }
  }

  [[nodiscard]] double skewness_of(const std::vector<double>& sorted) const {
    const auto slope = [&](size_t from) {
      return (sorted[ranks_[from + 1]] - sorted[ranks_[from]]) / (gaussian_[from + 1] - gaussian_[from]);
    };
    return 6 * (slope(1) - slope(0)) / (gaussian_[2] - gaussian_[0]);
  }

  // An excess kurtosis k adds k (z^3 - 3 z) / 24 to the quantile, which passes for this many times k of skewness.
  [[nodiscard]] double skewness_for_kurtosis() const { return std::reduce(gaussian_.begin(), gaussian_.end()) / 4; }

 private:
  std::array<size_t, 3> ranks_;
  std::array<double, 3> gaussian_{};
};

struct MeanOfPieces {
  double value;
  double margin;

  explicit MeanOfPieces(const std::vector<double>& values) {
    const auto [mean, variance] = boost::math::statistics::mean_and_sample_variance(values);
    value = mean;
    margin = kStandardErrors * std::sqrt(variance / static_cast<double>(values.size()));
  }
};

// The shape of the noise, from the skewness that each piece shows in its lower half, its upper half and both tails.
class ShapeTally {
 public:
  explicit ShapeTally(size_t samples)
      : lower_half_({1, samples / 6, samples / 2}, samples),
        upper_half_({samples / 2, samples - 1 - (samples / 6), samples - 2}, samples),
        both_tails_({1, samples / 2, samples - 2}, samples) {}

  void add(const std::vector<double>& sorted, double step) {
    lower_.push_back(lower_half_.skewness_of(sorted));
    upper_.push_back(upper_half_.skewness_of(sorted));
    both_.push_back(both_tails_.skewness_of(sorted));
    squared_steps_ += step * step;
  }

  // Skewed noise has one long tail and one short one. Pulses lengthen a tail too, but hardly shorten the other. Where
  // the short tail shows clearly less than the whole, only it counts, less a share of the rest.
  [[nodiscard]] NoiseFigure skewness() const {
    constexpr double kShareOfPulses = 0.25;
    const MeanOfPieces both(both_);
    const double sign = std::copysign(1.0, both.value);
    const double whole = std::abs(both.value);
    const MeanOfPieces short_tail(sign < 0 ? upper_ : lower_);
    const double margin = both.margin + bias_of_counts();
    const double shown = sign * short_tail.value;
    if (shown + (0.75 * short_tail.margin) >= whole * (1 - kShareOfPulses)) return {both.value, both.value, margin};
    const double least = shown - short_tail.margin - kBiasOfHalves;
    const double proven = sign * std::max(least - (kShareOfPulses * (whole - least)), 0.0);
    return {std::min(proven, both.value), std::max(proven, both.value), margin};
  }

  [[nodiscard]] NoiseFigure excess_kurtosis() const {
    const MeanOfPieces lower(lower_);
    const MeanOfPieces upper(upper_);
    const double scale = upper_half_.skewness_for_kurtosis();
    return {std::min(-lower.value, upper.value) / scale, std::max(-lower.value, upper.value) / scale,
            (std::max(lower.margin, upper.margin) + kBiasOfHalves + (3 * bias_of_counts())) / scale};
  }

 private:
  static constexpr double kBiasOfHalves = 0.03;  // from Blom's formula, and from the choice of pieces

  // What spread_ties() leaves of coarse counts.
  [[nodiscard]] double bias_of_counts() const { return 0.05 * squared_steps_ / static_cast<double>(both_.size()); }

  RankTriple lower_half_;
  RankTriple upper_half_;
  RankTriple both_tails_;
  std::vector<double> lower_;  // each piece's skewness by that triple
  std::vector<double> upper_;
  std::vector<double> both_;
  double squared_steps_ = 0;
};

// How the variances of pieces differ within a window, over which the noise is taken to be the same.
class GainTally {
 public:
  // The pieces of one window come together.
  void add(u64 window, double deviation) {
    if (std::exchange(window_, window) != window) close_window();
    variances_.push_back(deviation * deviation);
  }

  // `by_chance` is what steady noise shows.
  NoiseFigure result(double by_chance) {
    constexpr double kOfWeakPulses = 0.02;
    close_window();
    if (freedom_ < kFewestPieces) return {};
    const double shown = squares_ / freedom_;
    return {shown - by_chance, shown - by_chance, (kStandardErrors * shown * std::sqrt(2 / freedom_)) + kOfWeakPulses};
  }

 private:
  void close_window() {
    const auto count = static_cast<double>(variances_.size());
    const double mean = std::reduce(variances_.begin(), variances_.end()) / count;
    for (const double variance : variances_) squares_ += std::pow((variance / mean) - 1, 2);
    freedom_ += std::max(count - 1, 0.0);
    variances_.clear();
  }

  u64 window_ = 0;
  std::vector<double> variances_;
  double squares_ = 0;
  double freedom_ = 0;
};

// The figures are taken from the pieces that look like plain noise. If there are hardly any, the outliers are the
// noise.
class NoiseTally {
 public:
  explicit NoiseTally(size_t samples) : samples_(static_cast<double>(samples)), plain_shapes_(samples) {}

  void add(std::vector<double>& piece, u64 window) {
    constexpr double kMostStandardErrors = 3;
    constexpr double kCoarsestStep = 2.5;  // deviations; beyond it, most samples are equal
    const double deviation = standardize_piece(piece);
    if (deviation == 0) return;
    // Subtracting the piece's own mean takes 1 / n off.
    const double correlation =
        (std::inner_product(piece.begin() + 1, piece.end(), piece.begin(), 0.0) / (samples_ - 1)) + (1 / samples_);
    correlations_.push_back(correlation);
    // A wide pulse, a tone or a slope makes neighbours alike.
    if (std::abs(correlation) * std::sqrt(samples_) > kMostStandardErrors) return;
    add_moments(piece);
    std::ranges::sort(piece);
    const double step = spread_ties(piece);
    if (step > kCoarsestStep || has_outlier(piece)) return;
    plain_shapes_.add(piece, step);
    gains_.add(window, deviation);
    plain_correlations_.push_back(correlation);
  }

  [[nodiscard]] bool has_plain_noise() const { return is_fair_share(plain_correlations_.size(), correlations_.size()); }

  SourceNoise result() {
    if (skewnesses_.size() < kFewestPieces) return {.correlation = correlation()};
    if (!is_fair_share(plain_correlations_.size(), skewnesses_.size()))
      return {figure_of(skewnesses_), figure_of(kurtoses_), correlation()};
    if (plain_correlations_.size() < kFewestPieces) return {};
    // Pulses that show as outliers have weaker fellows that do not.
    constexpr double kSkewnessForEachShare = 0.5;
    constexpr double kMostOfWeakPulses = 0.04;  // more show in the short tail
    const double left_out =
        1 - (static_cast<double>(plain_correlations_.size()) / static_cast<double>(skewnesses_.size()));
    NoiseFigure skewness = plain_shapes_.skewness();
    skewness.margin += std::min(kSkewnessForEachShare * left_out, kMostOfWeakPulses);
    const double kurtosis = std::max(MeanOfPieces(kurtoses_).value, 0.0);
    return {skewness, plain_shapes_.excess_kurtosis(), correlation(), gains_.result((2 + kurtosis) / (samples_ - 1))};
  }

 private:
  static bool is_fair_share(size_t plain, size_t all) { return 50 * plain >= all; }

  static NoiseFigure figure_of(const std::vector<double>& values) {
    const MeanOfPieces mean(values);
    return {mean.value, mean.value, mean.margin};
  }

  void add_moments(const std::vector<double>& piece) {
    double cubes = 0;
    double fourths = 0;
    for (const double sample : piece) {
      cubes += sample * sample * sample;
      fourths += sample * sample * sample * sample;
    }
    skewnesses_.push_back(cubes / samples_);
    kurtoses_.push_back((fourths / samples_) - 3);
  }

  NoiseFigure correlation() {
    constexpr double kErrorOfMedian = 1.25;  // over that of a mean
    std::vector<double>& values = has_plain_noise() ? plain_correlations_ : correlations_;
    if (values.size() < kFewestPieces) return {};
    const double median = boost::math::statistics::median(values);
    return {median, median,
            kStandardErrors * kErrorOfMedian / std::sqrt(samples_ * static_cast<double>(values.size()))};
  }

  double samples_;
  std::vector<double> skewnesses_;
  std::vector<double> kurtoses_;  // in excess of a Gaussian's
  ShapeTally plain_shapes_;
  GainTally gains_;
  std::vector<double> correlations_;
  std::vector<double> plain_correlations_;
};

constexpr std::array kNoiseFigures{&SourceNoise::skewness, &SourceNoise::excess_kurtosis, &SourceNoise::correlation,
                                   &SourceNoise::unsteadiness};

// Either may be the truth.
NoiseFigure either_of(const NoiseFigure& one, const NoiseFigure& other) {
  return {std::min(one.low, other.low), std::max(one.high, other.high), std::max(one.margin, other.margin)};
}

NoiseTally tally_pieces(const StreamInfo& stream, std::span<const std::byte> bytes, size_t axis, u64 window,
                        u64 most_samples) {
  const u64 frames = bytes.size() / stream.frame_bytes();
  const u64 length = axis == 0 ? frames : stream.frame_shape()[axis - 1];
  const u64 inner = cells_after(stream, axis);
  std::vector<double> piece(std::min(length, most_samples));
  const u64 pieces_in_series = length / piece.size();
  const u64 pieces = frames * stream.cells() / length * pieces_in_series;
  NoiseTally tally(piece.size());
  // An odd step meets every piece of a series in turn.
  for (u64 index = 0; index < pieces; index += (pieces / kMostJudgedPieces) | 1U) {
    const u64 series = index / pieces_in_series;
    const u64 position = (series / inner * length) + (index % pieces_in_series * piece.size());
    read_values(stream, bytes.data(), (position * inner) + (series % inner), piece, inner);
    tally.add(piece, (series * length) + (index % pieces_in_series * piece.size() / window));
  }
  return tally;
}

// A train of pulses can touch every piece, and still leave shorter ones alone.
SourceNoise measure_between_pulses(const StreamInfo& stream, std::span<const std::byte> bytes, size_t axis,
                                   u64 window) {
  NoiseTally tally = tally_pieces(stream, bytes, axis, window, kPieceSamples);
  SourceNoise noise = tally.result();
  if (tally.has_plain_noise()) return noise;
  const SourceNoise between = tally_pieces(stream, bytes, axis, window, kFewestInPiece).result();
  for (const auto figure : kNoiseFigures) noise.*figure = either_of(noise.*figure, between.*figure);
  return noise;
}

SourceNoise measure_along(const StreamInfo& stream, std::span<const std::byte> bytes, size_t axis, u64 window) {
  SourceNoise noise = measure_between_pulses(stream, bytes, axis, window);
  const u64 frames = bytes.size() / stream.frame_bytes() / kNoiseStretches;
  if (frames < (axis == 0 ? kFewestInPiece : 1)) return noise;
  const u64 size = frames * stream.frame_bytes();
  std::array<SourceNoise, kNoiseStretches> stretches;
  for (u64 index = 0; index < kNoiseStretches; ++index)
    stretches[index] = measure_between_pulses(stream, bytes.subspan(index * size, size), axis, window);
  for (const auto figure : kNoiseFigures) {
    std::array<NoiseFigure, kNoiseStretches> parts;
    std::ranges::transform(stretches, parts.begin(), figure);
    (noise.*figure).allow_for(parts);
  }
  return noise;
}

}  // namespace

void NoiseFigure::allow_for(std::span<const NoiseFigure> stretches) {
  const auto belies = [&](const NoiseFigure& part) { return part.instead_of(low) || part.instead_of(high); };
  if (std::ranges::none_of(stretches, belies)) return;
  for (const NoiseFigure& stretch : stretches) {
    if (std::isfinite(stretch.margin)) *this = either_of(*this, stretch);
  }
}

SourceNoise measure_noise(const StreamInfo& stream, std::span<const std::byte> frames, const std::string& axis,
                          u64 window) {
  if (frames.empty() || stream.complex || stream.table) return {};
  std::vector<u64> lengths = stream.frame_shape();
  lengths.insert(lengths.begin(), frames.size() / stream.frame_bytes());
  for (size_t index = 0; index < lengths.size(); ++index) {
    if (noise_axis(stream, index) == axis && lengths[index] >= kFewestInPiece)
      return measure_along(stream, frames, index, window);
  }
  // The shape of the noise shows along any axis.
  const auto longest = std::ranges::max_element(lengths);
  if (*longest < kFewestInPiece) return {};
  SourceNoise noise = measure_along(stream, frames, longest - lengths.begin(), window);
  noise.correlation = noise.unsteadiness = {};
  return noise;
}

}  // namespace sluice
