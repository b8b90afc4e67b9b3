#include "sluice/stages/detectors/source_skewness.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cstring>
#include <numeric>

#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

// Series are judged in short pieces, within which a baseline or a gain hardly wanders.
constexpr u64 kPieceSamples = 128;
constexpr u64 kFewestInPiece = 32;
constexpr u64 kMostJudgedPieces = 8192;
constexpr u64 kMostPreviewBytes = u64{64} << 20U;

// Returns false unless the piece looks like noise. A wide pulse, a tone or a slope makes neighbours alike.
bool standardize_piece(std::vector<double>& piece) {
  constexpr double kMostStandardErrors = 3;
  const auto [mean, variance] = boost::math::statistics::mean_and_sample_variance(piece);
  if (!std::isnormal(variance)) return false;
  for (double& sample : piece) sample = (sample - mean) / std::sqrt(variance);
  const double products = std::inner_product(piece.begin() + 1, piece.end(), piece.begin(), 0.0);
  return std::abs(products) < kMostStandardErrors * std::sqrt(static_cast<double>(piece.size()));
}

// Spreads equal samples evenly over the step between counts, so that quantiles do not move in whole steps.
void spread_ties(std::vector<double>& sorted) {
  double step = sorted.back() - sorted.front();
  for (size_t index = 1; index < sorted.size(); ++index) {
    if (sorted[index] != sorted[index - 1]) step = std::min(step, sorted[index] - sorted[index - 1]);
  }
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = std::upper_bound(first, sorted.end(), *first);
    const auto ties = static_cast<double>(end - first);
    for (double place = 0.5; first != end; ++first, ++place) *first += step * ((place / ties) - 0.5);
  }
}

// Three ranks in a sorted piece. Skewness s bends a Gaussian's quantile z into z + s (z^2 - 1) / 6, so the samples at
// these ranks measure it.
class RankTriple {
 public:
  RankTriple(std::array<size_t, 3> ranks, size_t samples) : ranks_(ranks) {
    for (size_t index = 0; index < ranks.size(); ++index) {
      const double share = (static_cast<double>(ranks[index]) + 0.625) / (static_cast<double>(samples) + 0.25);  // Blom
      gaussian_[index] = quantile(boost::math::normal(), share);
    }
  }

  [[nodiscard]] double skewness_of(const std::vector<double>& sorted) const {
    const auto slope = [&](size_t from) {
      return (sorted[ranks_[from + 1]] - sorted[ranks_[from]]) / (gaussian_[from + 1] - gaussian_[from]);
    };
    return 6 * (slope(1) - slope(0)) / (gaussian_[2] - gaussian_[0]);
  }

 private:
  std::array<size_t, 3> ranks_;
  std::array<double, 3> gaussian_{};
};

// Skewed noise has one long tail and one short one. Pulses lengthen a tail too, but hardly shorten the other, so the
// short tail is the evidence, less a share of whatever more the long one shows.
class SkewnessTally {
 public:
  explicit SkewnessTally(size_t samples)
      : lower_half_({1, samples / 6, samples / 2}, samples),
        upper_half_({samples / 2, samples - 1 - (samples / 6), samples - 2}, samples),
        both_tails_({1, samples / 2, samples - 2}, samples) {}

  void add(std::vector<double>& piece) {
    if (!standardize_piece(piece)) return;
    std::ranges::sort(piece);
    spread_ties(piece);
    lower_.push_back(lower_half_.skewness_of(piece));
    upper_.push_back(upper_half_.skewness_of(piece));
    both_.push_back(both_tails_.skewness_of(piece));
  }

  [[nodiscard]] double proven() const {
    constexpr size_t kFewestPieces = 16;
    if (both_.size() < kFewestPieces) return 0;
    const double sign = boost::math::statistics::mean(both_) < 0 ? -1 : 1;
    const double short_tail = least_mean(sign < 0 ? upper_ : lower_, sign);
    const double both = least_mean(both_, sign);
    constexpr double kShareOfPulses = 0.25;
    return sign * std::max(std::min(both, short_tail - (kShareOfPulses * std::max(both - short_tail, 0.0))), 0.0);
  }

 private:
  // The least that the true mean, times the sign, can be.
  static double least_mean(const std::vector<double>& values, double sign) {
    constexpr double kStandardErrors = 4;
    constexpr double kBias = 0.03;
    const auto [mean, variance] = boost::math::statistics::mean_and_sample_variance(values);
    return (sign * mean) - (kStandardErrors * std::sqrt(variance / static_cast<double>(values.size()))) - kBias;
  }

  RankTriple lower_half_;
  RankTriple upper_half_;
  RankTriple both_tails_;
  std::vector<double> lower_;  // each piece's skewness by that triple
  std::vector<double> upper_;
  std::vector<double> both_;
};

}  // namespace

double proven_skewness(const SourcePreview& preview, const std::string& axis) {
  const StreamInfo& stream = preview.stream;
  if (stream.complex || stream.packing || (axis != "time" && !stream.has_axis(axis))) return 0;
  const size_t along = axis == "time" ? 0 : stream.find_axis(axis);
  const u64 wanted =
      std::max(ceil_div(kMostJudgedPieces * kPieceSamples, stream.cells()), along == 0 ? kPieceSamples : 1);
  const std::vector<std::byte> bytes =
      preview.first_frames(std::min({wanted, stream.frames(), ceil_div(kMostPreviewBytes, stream.frame_bytes())}));

  const u64 frames = bytes.size() / stream.frame_bytes();
  const u64 length = along == 0 ? frames : stream.axes[along].length;
  if (length < kFewestInPiece) return 0;
  const u64 inner = cells_after(stream, along);
  std::vector<double> piece(std::min(length, kPieceSamples));
  const u64 pieces_in_series = length / piece.size();
  const u64 pieces = frames * stream.cells() / length * pieces_in_series;
  SkewnessTally tally(piece.size());
  for (u64 index = 0; index < pieces; index += std::max<u64>(pieces / kMostJudgedPieces, 1)) {
    const u64 series = index / pieces_in_series;
    const u64 position = (series / inner * length) + (index % pieces_in_series * piece.size());
    visit_sample_type(stream.type, [&]<class T>(T sample) {
      for (u64 step = 0; step < piece.size(); ++step) {
        std::memcpy(&sample, &bytes[(((position + step) * inner) + (series % inner)) * sizeof(T)], sizeof(T));
        piece[step] = static_cast<double>(sample);
      }
    });
    tally.add(piece);
  }
  return tally.proven();
}

}  // namespace sluice
