#include "sluice/stages/detectors/noise_level.hpp"

#include <fmt/format.h>

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/owens_t.hpp>
#include <numbers>
#include <numeric>

#include "sluice/pipeline/source_preview.hpp"
#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/detectors/noise_octaves.hpp"
#include "sluice/stages/detectors/noise_wander.hpp"

namespace sluice {
namespace {

// The factors by which an effect may change the chance. One that is allowed for is known only roughly itself.
constexpr double kMostIgnored = 1.7;
constexpr double kMostAllowedFor = 5;

// The chance that one look passes and the look before it does not, taking the two for correlated Gaussians.
double chance_added(double chance, double earlier_chance, double correlation) {
  constexpr double kLargestChance = 0.499;  // the formula is for levels over the mean
  constexpr double kLargestCorrelation = 1 - 1e-9;
  if (chance <= 0 || earlier_chance <= 0) return chance;
  chance = std::min(chance, kLargestChance);
  earlier_chance = std::min(earlier_chance, kLargestChance);
  correlation = std::clamp(correlation, -kLargestCorrelation, kLargestCorrelation);
  const auto wedge = [&](double one, double other) {
    const double level = std::numbers::sqrt2 * boost::math::erfc_inv(2 * one);
    const double other_level = std::numbers::sqrt2 * boost::math::erfc_inv(2 * other);
    return boost::math::owens_t(level,
                                ((other_level / level) - correlation) / std::sqrt(1 - (correlation * correlation)));
  };
  return ((chance - earlier_chance) / 2) + wedge(chance, earlier_chance) + wedge(earlier_chance, chance);
}

// How often noise passes a level upwards, under assumptions that can be varied to see how much they matter.
struct Passing {
  std::vector<std::vector<NoiseModel::Look>> groups;
  double real_bins = 0;
  std::optional<double> measured_on;  // independent samples
  double share_measured = 0;          // of an excursion's squares, which then raise the deviation that it is divided by

  template <class Change>
  [[nodiscard]] Passing with(const Change& change) const {
    Passing changed = *this;
    for (std::vector<NoiseModel::Look>& group : changed.groups) std::ranges::for_each(group, change);
    return changed;
  }

  [[nodiscard]] Passing with_more_powers(double factor) const {
    return with([&](NoiseModel::Look& look) { look.shape = look.shape.with_more_powers(factor); });
  }

  [[nodiscard]] double chance_of(const GammaSum& shape, double deviations) const {
    constexpr int kSteps = 16;  // of half a standard error, to either side
    if (!measured_on) return shape.tail(deviations);
    const double variance_left = 1 - (share_measured * deviations * deviations / *measured_on);
    if (variance_left <= 0) return deviations > 0 ? 0 : 1;
    deviations /= std::sqrt(variance_left);
    // Errors in the measured mean and deviation move the level.
    const double variance =
        1 + (deviations * shape.skewness()) + (deviations * deviations * (2 + shape.excess_kurtosis()) / 4);
    const double error = std::sqrt(variance / *measured_on);
    double sum = 0;
    double weights = 0;
    for (int step = -kSteps; step <= kSteps; ++step) {
      const double weight = std::exp(-step * step / 8.0);
      sum += weight * shape.tail(deviations + (error * step / 2));
      weights += weight;
    }
    return sum / weights;
  }

  [[nodiscard]] double chance_of(const NoiseModel::Look& look, double level) const {
    const double usual = chance_of(look.shape, level / look.deviation);
    if (real_bins == 0) return usual;
    return std::lerp(usual, chance_of(look.shape.with_more_powers(0.5), level / look.deviation), real_bins);
  }

  // Boxcars are nested, so one that passes with a narrower one nearly always passes with its neighbour.
  [[nodiscard]] double chance_at(double level) const {
    double sum = 0;
    for (const std::vector<NoiseModel::Look>& group : groups) {
      double hazard = 0;
      double earlier = 0;
      for (const NoiseModel::Look& look : group) {
        const double chance = chance_of(look, level);
        hazard -= std::log1p(-std::min(chance_added(chance, earlier, look.correlation), 1.0));
        earlier = chance;
      }
      sum -= std::expm1(-hazard);
    }
    return sum / static_cast<double>(groups.size());
  }

  [[nodiscard]] double deviation() const { return groups.front().front().deviation; }

  [[nodiscard]] double level_for(double chance) const {
    constexpr double kFarthest = 1000;  // deviations
    double widest = 0;
    for (const auto& group : groups)
      widest = std::max(widest, std::ranges::max(group, {}, &NoiseModel::Look::deviation).deviation);
    return last_where(-kFarthest * widest, kFarthest * widest, [&](double level) { return chance_at(level) > chance; });
  }
};

bool is_within(double factor, double chance, double other) {
  return chance <= other * factor && other <= chance * factor;
}

// An outlier is left out, but not its neighbours' part in it, as far as they stay under the limit.
double share_measured_at(double deviations, const NoiseModel::Measurement& measurement, Polarity polarity) {
  if (!measurement.outliers) return 1;
  const double limit = polarity == Polarity::positive ? measurement.outliers->above : measurement.outliers->below;
  if (deviations <= limit) return 1;
  return std::min(1 - (1 / measurement.redundancy), std::erfc(std::sqrt(2 * std::log(deviations / limit))));
}

// After a later sum the measurement's effect is known only in size, so it must be small.
double allow_for_measurement(const NoiseModel::Measurement& measurement, Polarity polarity, double chance, double level,
                             Passing& passing) {
  Passing measured = passing;
  measured.measured_on = measurement.samples;
  if (!is_within(measurement.is_summed ? kMostIgnored : kMostAllowedFor, measured.chance_at(level), chance)) {
    throw InputError(
        fmt::format("normalize measures the noise on the equal of {:.0f} independent samples, which is too few for "
                    "this rate; lengthen its 'window' or the input, or give a level",
                    measurement.samples));
  }
  if (measurement.is_summed) return level;
  measured.share_measured = share_measured_at(level / passing.deviation(), measurement, polarity);
  passing = measured;
  return passing.level_for(chance);
}

void check_assumptions(const NoiseModel& model, const Passing& passing, double chance, double level) {
  const Passing whole = passing.with([](NoiseModel::Look& look) { look.deviation /= std::sqrt(look.share_left); });
  if (!is_within(kMostAllowedFor, whole.chance_at(level), chance)) {
    throw InputError(
        "a baseline that is subtracted changes the noise of the sums after it too much; lengthen its 'window', put "
        "normalize after the sums, or give a level");
  }
  for (const double factor : {model.doubt_of_powers(), 1 / model.doubt_of_powers()}) {
    if (is_within(kMostIgnored, passing.with_more_powers(factor).chance_at(level), chance)) continue;
    throw InputError(
        "the input's sample time and channel width leave few powers in a sample, and the rate depends on how many; "
        "give normalize its 'powers', which are time x width x the polarisations added, or give a level");
  }
  // A sum of n bounded samples is Gaussian out to about the fourth root of 6 n bound^2.
  const auto& bound = model.tightest_bound();
  const double deviations = level / passing.deviation();
  if (bound && bound->deviations <= deviations &&
      bound->summed < std::max(2.0, std::pow(deviations, 4) / (6 * bound->deviations * bound->deviations))) {
    throw InputError(
        fmt::format("this rate is {:.3g} deviations out, and {} holds samples within about {:.3g}; give a level",
                    deviations, bound->cause, bound->deviations));
  }
}

// Whole counts pass a level as the noise that was rounded to them passes the half count beside it.
void check_whole_counts(const Passing& passing, double chance, double level) {
  constexpr double kRoundingVariance = 1.0 / 12;
  constexpr double kMostOff = 2;
  const Passing unrounded = passing.with([](NoiseModel::Look& look) {
    look.deviation = std::sqrt((look.deviation * look.deviation) - kRoundingVariance);
  });
  if (is_within(kMostOff, unrounded.chance_at(std::floor(level) + 0.5), chance)) return;
  throw InputError(fmt::format(
      "the samples are whole counts, and the level of {:.4g} lies too far from any that they can have; give a level",
      level));
}

Passing passing_of(const NoiseModel& model, Polarity polarity) {
  Passing passing{.groups = model.looks(), .real_bins = model.real_bins()};
  if (polarity == Polarity::negative) {
    if (std::ranges::any_of(passing.groups, [](const auto& group) { return group.size() > 1; }))
      throw InputError("each sample is the best of several, so the rate of its dips is unknown; give a level");
    passing = passing.with([](NoiseModel::Look& look) { look.shape = look.shape.mirrored(); });
  }
  return passing;
}

// A sample's variance, over that which independent samples of the source would give it, or 1 if it may be that.
// Octaves beyond the last that was measured are taken to be like it.
double variance_for(const std::vector<AxisNoise::Octave>& shares, const std::vector<NoiseFigure>& octaves) {
  std::vector<double> weights(octaves.size());
  for (const auto& [samples, share] : shares) {
    const double octave = std::log2(samples);
    const auto below = static_cast<size_t>(octave);
    weights[std::min(below, octaves.size() - 1)] += share * (1 - (octave - std::floor(octave)));
    weights[std::min(below + 1, octaves.size() - 1)] += share * (octave - std::floor(octave));
  }
  NoiseFigure variance{1, 1, 0};
  for (size_t octave = 0; octave < octaves.size(); ++octave) {
    const auto [low, high] =
        std::minmax({weights[octave] * (octaves[octave].low - 1), weights[octave] * (octaves[octave].high - 1)});
    variance = {variance.low + low, variance.high + high,
                std::hypot(variance.margin, weights[octave] * octaves[octave].margin)};
  }
  return std::max(variance.instead_of(1).value_or(1), std::numeric_limits<double>::min());
}

// Compares the law that a level was set for with the source's frames. A difference matters only as far as it outlasts
// the stages on the way.
class SourceCheck {
 public:
  SourceCheck(Noise noise, Polarity polarity, double chance)
      : noise_(std::move(noise)),
        assumed_(noise_),
        polarity_(polarity),
        chance_(chance),
        level_(passing_of(assumed_, polarity).level_for(chance)) {
    noise_.preview.reset();  // which is to own this
  }

  void operator()(const StreamInfo& stream, std::span<const std::byte> frames) const {
    constexpr double kMostOfOneLag = 0.45;  // no noise has 0.5 at the first lag and none at the others
    const std::string& axis = assumed_.measurement()->axis;
    const SourceNoise measured = measure_noise(stream, frames, axis, assumed_.measurement()->window);
    const GammaSum shape = NoiseModel({.powers_of_each_polarisation = noise_.powers_of_each_polarisation}).shape();
    if (const auto skewness = measured.skewness.instead_of(shape.skewness()))
      check_skewness(*skewness, measured.skewness.high);
    // Short tails lower the rate about as much as long ones raise it.
    if (const auto kurtosis = measured.excess_kurtosis.instead_of(0);
        kurtosis && !holds_for({GammaSum({{1, 3 / std::abs(*kurtosis)}, {-1, 3 / std::abs(*kurtosis)}})})) {
      refuse(fmt::format("whose tails are both {} than a Gaussian's", *kurtosis > 0 ? "longer" : "shorter"));
    }
    if (const auto correlation = measured.correlation.instead_of(0);
        correlation && !holds_for({shape, axis, std::clamp(*correlation, -kMostOfOneLag, kMostOfOneLag)})) {
      refuse(fmt::format("whose neighbours along '{}' have a correlation of {:.2g}", axis, *correlation),
             has_boxcar() ? "Give" : "Put normalize after all the sums, or give");
    }
    if (const auto unsteadiness = measured.unsteadiness.instead_of(0); unsteadiness > 0) check_gain(*unsteadiness);
    check_octaves(stream, frames);
  }

 private:
  [[noreturn]] static void refuse(const std::string& noise, const std::string& advice = "Give") {
    throw InputError(fmt::format(
        "the input's first frames show noise {}, for which this 'false_alarm_rate' would not hold. {} a level, such as "
        "'above'",
        noise, advice));
  }

  [[nodiscard]] bool holds_for(const NoiseModel::SourceLaw& law) const try {
    const NoiseModel model(noise_, law);
    // A boxcar divides its sums by the deviations that were assumed.
    const Passing passing = passing_of(model, polarity_).with([&](NoiseModel::Look& look) {
      look.deviation *= std::sqrt(model.variance_of_frames(look.width) / assumed_.variance_of_frames(look.width));
    });
    return is_within(kMostIgnored, passing.chance_at(level_), chance_);
  } catch (const InputError&) {
    return false;
  }

  // No normalize can follow one.
  [[nodiscard]] bool has_boxcar() const { return assumed_.looks().back().back().width > 1; }

  // The noise is taken to be louder half of the time, and quieter in the rest.
  void check_gain(double unsteadiness) const {
    constexpr double kMostSwing = 0.9;
    const double swing = std::min(std::sqrt(unsteadiness), kMostSwing);
    const Passing passing = passing_of(assumed_, polarity_);
    const double louder = passing.chance_at(level_ / std::sqrt(1 + swing));
    if (is_within(kMostIgnored, (louder + passing.chance_at(level_ / std::sqrt(1 - swing))) / 2, chance_)) return;
    refuse(fmt::format("whose deviation changes by {:.0f}% within the 'window' of normalize", 50 * swing),
           "Shorten that, or give");
  }

  void check_octaves(const StreamInfo& stream, std::span<const std::byte> frames) const {
    const NoiseModel::Measurement& measurement = *assumed_.measurement();
    const std::optional<NoiseModel::Footprint> last = assumed_.footprint(1);
    if (!last || measurement.footprint.octaves.empty()) return;
    const bool has_baseline =
        4 * measurement.footprint.octaves.back().samples < static_cast<double>(measurement.window);
    const auto measure = [&](const NoiseModel::Footprint& footprint) {
      return measure_octaves(stream, frames, measurement.axis, footprint.summed,
                             has_baseline ? Slopes::are_followed : Slopes::count);
    };
    const NoiseOctaves measured = measure(measurement.footprint);
    if (measured.variances.empty()) return;
    if (measurement.is_summed) check_sums(measured.variances, measure(*last).variances);
    if (measured.swell_from) check_swell(measured);
    if (!has_baseline) check_wander(stream, frames, last->octaves);
  }

  // Ramps and steps are too few in the frames for the octaves to show them, so their effect is worked out block by
  // block.
  void check_wander(const StreamInfo& stream, std::span<const std::byte> frames,
                    const std::vector<AxisNoise::Octave>& last) const {
    constexpr double kShareOfPulses = 0.04;  // of the blocks
    constexpr double kFarDeviations = 3;
    constexpr size_t kMostBlocks = 256;
    const NoiseModel::Measurement& measurement = *assumed_.measurement();
    // A block is long enough that an offset outweighs its noise. A squared gain is that of an offset, over that of
    // noise.
    const auto squared_gain = [](const AxisNoise::Octave& octave) { return 2 * octave.samples * octave.share; };
    const auto octave = std::ranges::find_if(last, [&](const AxisNoise::Octave& one) {
      return one.samples >= 128 && one.samples >= 16 * squared_gain(one);
    });
    const auto own =
        std::ranges::lower_bound(measurement.footprint.octaves, octave == last.end() ? HUGE_VAL : octave->samples, {},
                                 &AxisNoise::Octave::samples);
    if (own == measurement.footprint.octaves.end() || squared_gain(*own) <= 0 || squared_gain(*octave) <= 0) return;
    const Passing passing = passing_of(assumed_, polarity_);
    const double noise_left = std::sqrt(1 - (squared_gain(*octave) / octave->samples));
    const auto belies_the_rate = [&](std::vector<Wander>& blocks) {
      if (blocks.empty()) return false;
      std::ranges::sort(blocks, {}, [&](const Wander& block) { return orient(block.offset, polarity_); });
      std::vector<double> chances;
      size_t far_blocks = 0;
      for (size_t end = blocks.size(); end > 0; end -= std::min(end, ceil_div(blocks.size(), kMostBlocks))) {
        const Wander& block = blocks[end - 1];
        const double widened = std::sqrt(1 + (squared_gain(*own) * (block.variance - (1 / octave->samples))));
        const double shift = std::sqrt(squared_gain(*octave)) * orient(block.offset, polarity_) * passing.deviation();
        far_blocks += std::abs(shift) > kFarDeviations * widened * passing.deviation() ? 1 : 0;
        chances.push_back(passing.chance_at(((level_ * widened) - shift) / noise_left));
      }
      const auto count = static_cast<double>(chances.size());
      const double without_pulses =
          std::reduce(chances.begin() + std::lround(kShareOfPulses * count), chances.end()) / count;
      return std::reduce(chances.begin(), chances.end()) / count * kMostIgnored < chance_ ||
             (measurement.is_summed && without_pulses > kMostIgnored * chance_) || 3 * far_blocks > chances.size();
    };
    auto stretches = measure_wander(stream, frames, measurement.axis, measurement.window,
                                    static_cast<u64>(octave->samples), std::sqrt(squared_gain(*own)));
    if (2 * std::ranges::count_if(stretches, belies_the_rate) > std::ssize(stretches))
      refuse("on a baseline that moves within the 'window' of normalize", "Take that out with detrend, or give");
  }

  // A swell widens the measured deviation, but has no tails to pass the level with. It is taken to be a sine.
  void check_swell(const NoiseOctaves& measured) const {
    constexpr int kPhases = 16;
    const std::vector<AxisNoise::Octave>& shares = assumed_.measurement()->footprint.octaves;
    std::vector<NoiseFigure> without = measured.variances;
    without.resize(std::min(without.size(), *measured.swell_from));
    without.push_back({measured.floor, measured.floor, 0});
    const double share = 1 - std::min(variance_for(shares, without) / variance_for(shares, measured.variances), 1.0);
    const Passing passing = passing_of(assumed_, polarity_);
    double chance = 0;
    for (int phase = 0; phase < kPhases; ++phase) {
      const double swell = std::sqrt(2 * share) * std::cos(std::numbers::pi * (phase + 0.5) / kPhases);
      chance += passing.chance_at((level_ - (swell * passing.deviation())) / std::sqrt(1 - share)) / kPhases;
    }
    if (is_within(kMostIgnored, chance, chance_)) return;
    refuse(fmt::format("on a baseline whose swell makes {:.0f}% of the variance", 100 * share),
           "Take that out with a detrend whose 'window' is shorter than the swell, or give");
  }

  // Red noise, and noise that many cells share, hardly show in one sample but outgrow the rest in a sum.
  void check_sums(const std::vector<NoiseFigure>& measured, const std::vector<NoiseFigure>& searched) const {
    constexpr double kMostOfRedNoise = 1.4;    // since the longest octaves are measured on few samples
    constexpr double kLeastWithPulses = 0.95;  // whose edges pass for noise in the shortest octaves
    const NoiseModel::Measurement& measurement = *assumed_.measurement();
    if (searched.empty()) return;
    const double divisor = variance_for(measurement.footprint.octaves, measured);
    double farthest = 1;
    const Passing passing = passing_of(assumed_, polarity_).with([&](NoiseModel::Look& look) {
      const double factor = std::sqrt(variance_for(assumed_.footprint(look.width)->octaves, searched) / divisor);
      if (factor < 1 && factor > kLeastWithPulses) return;
      look.deviation *= factor;
      if (std::abs(factor - 1) > std::abs(farthest - 1)) farthest = factor;
    });
    if (is_within(kMostOfRedNoise, passing.chance_at(level_), chance_)) return;
    refuse(fmt::format("whose sums vary {:.3g} times as much as those of independent samples", farthest),
           std::string(has_boxcar() ? "Take" : "Put normalize after all the sums, take") +
               " the baseline out with a shorter 'window', or give");
  }

  // `most` is the highest that it may be, if no outlier is a pulse.
  void check_skewness(double skewness, double most) const {
    constexpr double kMostMeasuredWell = 0.5;
    constexpr double kLeastToldApart = 1e-3;
    const double size = std::max(std::abs(skewness), kLeastToldApart);
    const NoiseModel::SourceLaw law{GammaSum({{size == -skewness ? -1.0 : 1.0, 4 / (size * size)}})};
    if (holds_for(law)) return;
    const bool may_be_more = most > std::max(skewness, kMostMeasuredWell);
    const std::string noise = fmt::format("with a skewness of {:.2g}{}", skewness, may_be_more ? " or more" : "");
    const double at_normalize = NoiseModel(noise_, law).measurement()->skewness;
    if (skewness < -kMostMeasuredWell / 50 || most > kMostMeasuredWell)
      refuse(noise, "If each sample sums powers, give normalize their number as 'powers'; otherwise give");
    refuse(noise, fmt::format("To allow for that, give the last normalize {:.0f} as its 'powers'; or give",
                              4 / std::pow(std::max(at_normalize, kLeastToldApart), 2)));
  }

  Noise noise_;
  NoiseModel assumed_;
  Polarity polarity_;
  double chance_;
  double level_;
};

}  // namespace

double level_passed_by_noise(const StreamInfo& stream, double chance, Polarity polarity) {
  const NoiseModel model(stream.noise);
  Passing passing = passing_of(model, polarity);
  double level = passing.level_for(chance);
  if (model.measurement()) level = allow_for_measurement(*model.measurement(), polarity, chance, level, passing);
  check_assumptions(model, passing, chance, level);
  if (const Noise& noise = stream.noise; noise.preview && !noise.powers && !noise.deviation && model.measurement())
    noise.preview->check(SourceCheck(noise, polarity, chance));
  if (!is_float(stream.type)) check_whole_counts(passing, chance, level);
  return orient(level, polarity);
}

}  // namespace sluice
