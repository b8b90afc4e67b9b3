#include "sluice/stages/detectors/noise_octaves.hpp"

#include <numbers>

#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/common/sample_values.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

constexpr double kOutlyingDeviations = 4;
constexpr size_t kFewestDifferences = 16;

// Samples in units of their series' deviation. Outliers are not among them.
struct SampleSum {
  double total = 0;
  double count = 0;

  [[nodiscard]] double mean() const { return total / count; }
  SampleSum operator+(const SampleSum& other) const { return {total + other.total, count + other.count}; }
};

// Of two means. NaN if either sum is empty.
struct MeanDifference {
  double value;
  double variance;  // for independent samples

  MeanDifference(const SampleSum& one, const SampleSum& other)
      : value(one.mean() - other.mean()), variance((1 / one.count) + (1 / other.count)) {}

  [[nodiscard]] double in_deviations() const { return value / std::sqrt(variance); }
  // A steady slope, which baselines follow, makes the pairs on either side differ four times as much.
  [[nodiscard]] double beyond_slope(const MeanDifference& outer) const {
    return (value - (outer.value / 4)) / std::sqrt(variance + (outer.variance / 16));
  }
};

struct Spread {
  double variance = 0;
  double margin = HUGE_VAL;
  double of_pulses = 0;  // the variance that pulses too weak to stand out may account for
  bool has_short_tails = false;

  [[nodiscard]] bool admits(double difference) const {
    return difference * difference <= kOutlyingDeviations * kOutlyingDeviations * variance;
  }
};

// Of the differences that are no outliers. The mean size comes first, since bright pulses move it less.
Spread spread_of(std::span<const double> differences) {
  constexpr int kRoundsBySize = 4;
  constexpr double kStandardErrors = 4;
  // Weak pulses make a fourth cumulant of their variance times their height squared, which is 2 deviations or more.
  constexpr double kLeastHeightSquared = 4;
  constexpr double kKurtosisOfSwell = 0.4;  // a sine that makes half of the variance lowers it by about this
  Spread spread{.variance = std::numeric_limits<double>::max() / 100};
  for (int round = 0;; ++round) {
    double count = 0;
    double sizes = 0;
    double squares = 0;
    double fourths = 0;
    for (const double difference : differences) {
      if (!spread.admits(difference)) continue;
      const double square = difference * difference;
      ++count;
      sizes += std::abs(difference);
      squares += square;
      fourths += square * square;
    }
    if (count < kFewestDifferences || squares == 0) return {};
    const double variance = squares / count;
    if (round == kRoundsBySize) {
      const double excess_kurtosis = (fourths / count / variance / variance) - 3;
      const double error = std::sqrt(24 / count);
      return {variance, kStandardErrors * std::sqrt(2 / count),
              variance * std::max(excess_kurtosis - error, 0.0) / kLeastHeightSquared,
              excess_kurtosis < -std::max(2 * error, kKurtosisOfSwell)};
    }
    spread.variance = std::numbers::pi / 2 * std::pow(sizes / count, 2);
  }
}

// Sums of samples, as rows of one length that run along the measured axis.
class SummedSeries {
 public:
  SummedSeries(u64 rows, u64 length) : length_(length), sums_(rows * length) {}

  void add(u64 row, std::span<const double> series) {
    differences_.clear();
    for (size_t index = 1; index < series.size(); ++index) differences_.push_back(series[index] - series[index - 1]);
    const Spread spread = spread_of(differences_);
    if (spread.variance == 0) return;
    const double deviation = std::sqrt(spread.variance / 2);
    SampleSum whole;
    for (const double sample : series) whole = std::isfinite(sample) ? whole + SampleSum{sample, 1} : whole;
    for (size_t index = 0; index < series.size(); ++index) {
      SampleSum& sum = sums_[(row * length_) + index];
      if (std::isfinite(series[index])) sum = sum + SampleSum{(series[index] - whole.mean()) / deviation, 1};
    }
  }

  // Adds neighbours along the rows, leaving out the pairs that differ too much for noise. Returns the others' spread.
  Spread halve(Slopes slopes) {
    const u64 length = std::exchange(length_, length_ / 2);
    const auto first_of = [&](u64 pair) { return (pair / length_ * length) + (2 * (pair % length_)); };
    const auto within = [&](u64 pair) { return MeanDifference(sums_[first_of(pair)], sums_[first_of(pair) + 1]); };
    std::vector<SampleSum> pairs(length == 0 ? 0 : sums_.size() / length * length_);
    differences_.clear();
    for (u64 pair = 0; pair < pairs.size(); ++pair) differences_.push_back(within(pair).in_deviations());
    const Spread spread = spread_of(differences_);
    for (u64 pair = 0; pair < pairs.size(); ++pair) {
      if (std::isnan(differences_[pair]) || spread.admits(differences_[pair]))
        pairs[pair] = sums_[first_of(pair)] + sums_[first_of(pair) + 1];
    }
    differences_.clear();
    for (u64 pair = 0; pair < pairs.size(); ++pair) {
      if (pairs[pair].count != 0 && pair % length_ != 0 && (pair + 1) % length_ != 0)
        differences_.push_back(slopes == Slopes::count ? within(pair).in_deviations()
                                                       : within(pair).beyond_slope({pairs[pair - 1], pairs[pair + 1]}));
    }
    sums_ = std::move(pairs);
    return spread_of(differences_);
  }

 private:
  u64 length_;
  std::vector<SampleSum> sums_;
  std::vector<double> differences_;
};

NoiseOctaves octaves_in(const StreamInfo& stream, std::span<const std::byte> frames, const std::string& axis,
                        const std::map<std::string, double>& summed, Slopes slopes) {
  if (frames.empty() || stream.complex || stream.table) return {};
  std::vector<u64> lengths = stream.frame_shape();
  lengths.insert(lengths.begin(), frames.size() / stream.frame_bytes());
  size_t along = lengths.size();
  std::vector<u64> widths;  // of the series that are added, on each axis
  u64 rows = 1;
  for (size_t index = 0; index < lengths.size(); ++index) {
    const std::string name = noise_axis(stream, index);
    if (name == axis) along = index;
    const auto sum = summed.find(name);
    widths.push_back(name == axis ? lengths[index] : sum == summed.end() ? 1 : std::llround(sum->second));
    rows *= ceil_div(lengths[index], widths[index]);
  }
  if (along == lengths.size()) return {};

  const u64 inner = cells_after(stream, along);
  std::vector<double> series(lengths[along]);
  SummedSeries sums(rows, series.size());
  for (u64 number = 0; number < lengths[0] * stream.cells() / series.size(); ++number) {
    const u64 first = (number / inner * inner * series.size()) + (number % inner);
    u64 row = 0;
    for (u64 index = lengths.size(), rest = first; index-- > 0; rest /= lengths[index])
      row = (row * ceil_div(lengths[index], widths[index])) + (rest % lengths[index] / widths[index]);
    read_values(stream, frames.data(), first, series, inner);
    sums.add(row, series);
  }

  const double bias = 8.0 / static_cast<double>(series.size());  // of dividing by a measured deviation
  NoiseOctaves octaves;
  std::vector<bool> has_short_tails;
  for (Spread spread = sums.halve(slopes); spread.variance != 0; spread = sums.halve(slopes)) {
    has_short_tails.push_back(spread.has_short_tails);
    octaves.floor = std::min(octaves.floor, spread.variance * (1 + spread.margin));
    octaves.variances.push_back({spread.variance - spread.of_pulses, spread.variance, spread.margin + bias});
  }
  for (size_t octave = has_short_tails.size(); octave-- > 0;) {
    if (has_short_tails[octave] && octaves.variances[octave].high > 2 * octaves.floor) octaves.swell_from = octave;
  }
  return octaves;
}

}  // namespace

NoiseOctaves measure_octaves(const StreamInfo& stream, std::span<const std::byte> frames, const std::string& axis,
                             const std::map<std::string, double>& summed, Slopes slopes) {
  auto [octaves, swell_from, floor] = octaves_in(stream, frames, axis, summed, slopes);
  const u64 size = frames.size() / stream.frame_bytes() / kNoiseStretches * stream.frame_bytes();
  std::vector<std::vector<NoiseFigure>> stretches(octaves.size());  // of each octave
  for (u64 index = 0; index < kNoiseStretches; ++index) {
    const std::vector<NoiseFigure> own =
        octaves_in(stream, frames.subspan(index * size, size), axis, summed, slopes).variances;
    for (size_t octave = 0; octave < std::min(own.size(), octaves.size()); ++octave)
      stretches[octave].push_back(own[octave]);
  }
  octaves.resize(std::ranges::find_if(stretches, [](const auto& parts) { return parts.empty(); }) - stretches.begin());
  for (size_t octave = 0; octave < octaves.size(); ++octave) octaves[octave].allow_for(stretches[octave]);
  return {std::move(octaves), swell_from, floor};
}

}  // namespace sluice
