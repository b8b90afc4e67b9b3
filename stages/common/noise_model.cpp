#include "sluice/stages/common/noise_model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace sluice {
namespace {

// By which a sum's variance may differ from that of independent samples, and they still count as that.
constexpr double kNearlyIndependent = 0.02;

bool are_independent(const AxisNoise& axis, u64 length) {
  const AxisNoise sums = axis.integrated(length);
  const double independent = axis.variance() * static_cast<double>(length);
  return std::abs((sums.variance() * sums.share_left() / independent) - 1) <= kNearlyIndependent;
}

}  // namespace

NoiseModel::NoiseModel(const Noise& noise, const std::optional<SourceLaw>& law)
    : scale_(noise.deviation), centred_(noise.deviation.has_value()) {
  if (law) {
    inputs_ = law->shape;
    if (law->correlation != 0) axes_[law->axis] = AxisNoise({1, law->correlation});
  } else if (noise.powers) {
    inputs_ = GammaSum({{1, *noise.powers}});
  } else if (noise.powers_of_each_polarisation && !noise.deviation) {
    doubt_of_powers_ = std::numbers::sqrt2;  // midway between one polarisation and two
    inputs_ = GammaSum({{1, *noise.powers_of_each_polarisation * doubt_of_powers_}});
  }
  for (const Noise::Step& step : noise.steps) {
    if (!widths_.empty())
      throw InputError("the best of several boxcars cannot be followed through a later stage; give a level");
    step(*this);
  }
}

AxisNoise& NoiseModel::begin_sum(const std::string& axis, double samples) {
  if (samples <= 1) return axes_[axis];
  if (barred_.contains(axis)) {
    throw InputError(
        fmt::format("the noise of a sum along '{}' is unknown, because {}; give a level", axis, barred_.at(axis)));
  }
  if (of_overlapping_spectra_.erase(axis) != 0) {
    for (const std::string& other : of_overlapping_spectra_)
      bar_sums(other, fmt::format("the spectra overlap, and are summed along '{}' too", axis));
  }
  summed_.try_emplace(axis, 1).first->second *= samples;
  if (in_regions_.contains(axis)) scale_.reset();
  if (axis != "time") real_bins_ = 0;
  if (bound_) bound_->summed *= samples;
  if (measurement_) {
    measurement_->is_summed = true;
    if (axis != measurement_->axis) measurement_->samples *= samples;  // each series has an error of its own
  }
  return axes_[axis];
}

void NoiseModel::filter(const std::string& axis, const std::vector<double>& taps) {
  double sizes = 0;
  double squares = 0;
  for (const double tap : taps) {
    sizes += std::abs(tap);
    squares += tap * tap;
  }
  if (squares == 0) throw InputError("a filter whose taps are all 0 leaves no noise; give a level");
  AxisNoise& along = begin_sum(axis, sizes * sizes / squares);
  along = along.filtered(taps);
}

void NoiseModel::sum(const std::string& axis, u64 length) {
  AxisNoise& along = begin_sum(axis, static_cast<double>(length));
  along = along.summed(length);
}

void NoiseModel::integrate(const std::string& axis, u64 length) {
  AxisNoise& along = begin_sum(axis, static_cast<double>(length));
  along = along.integrated(length);
}

void NoiseModel::sum_along_tracks(const std::string& axis, u64 length) {
  const auto count = static_cast<double>(length);
  AxisNoise& along = begin_sum(axis, count);
  if (!are_independent(along, length)) {
    throw InputError(
        fmt::format("the stages before it tie the samples along '{}' together, so each track through them has a "
                    "noise of its own; give a level",
                    axis));
  }
  if (!inputs_.is_gaussian()) inputs_ = inputs_.summed(along.independent_parts()).with_more_powers(count);
  multiply(std::sqrt(along.variance() * count));
  along = {};
}

void NoiseModel::multiply(double factor) {
  if (scale_) *scale_ *= factor;
}

void NoiseModel::take_best_boxcar(const std::vector<u64>& widths, const std::vector<u64>& group_ends) {
  const std::optional<Measurement> measured = measurement_;
  begin_sum("time", static_cast<double>(widths.back()));
  // The narrowest boxcar gains the least from summing.
  const double excess = static_cast<double>(widths.back()) / static_cast<double>(widths.front());
  if (bound_) bound_->summed /= excess;
  if (measured && measured->axis != "time") measurement_->samples /= excess;
  widths_ = widths;
  group_ends_ = group_ends;
}

void NoiseModel::subtract_mean(const std::string& axis, double length, bool of_own_samples) {
  axes_[axis].subtract_mean(length, of_own_samples);
  centred_ = true;
}

void NoiseModel::subtract_mean_of_region(const std::string& axis) {
  in_regions_.insert(axis);
  scale_.reset();
}

void NoiseModel::divide_by_deviation(Measurement measurement) {
  measurement.redundancy = axes_[measurement.axis].redundancy();
  measurement.samples /= measurement.redundancy;
  measurement.window = saturating_mul(measurement.window, axes_[measurement.axis].source_samples());
  measurement.skewness = shape().skewness();
  measurement.footprint = {axes_[measurement.axis].octaves(), summed_};
  measurement_ = std::move(measurement);
  share_measured_ = share_left();
  scale_ = 1 / std::sqrt(variance() * share_measured_);
}

void NoiseModel::clip(double limit) {
  constexpr double kHarmless = 4;  // deviations; a tighter limit takes a share of the variance
  const double deviations = limit / deviation();
  bound(deviations, "clean's 'clip'");
  if (deviations < kHarmless) scale_.reset();
}

void NoiseModel::bound(double deviations, const std::string& cause) {
  if (!bound_ || deviations < bound_->deviations * std::sqrt(bound_->summed)) bound_ = {deviations, cause};
}

void NoiseModel::take_spectra(u64 length, const std::vector<double>& in_time, const std::string& axis,
                              const std::vector<double>& in_frequency, double real_bins) {
  constexpr u64 kLongSum = 1024;
  // The noise of each bin is then white, whatever the spectrum's shape.
  if (axes_.at("time").reach() > ceil_div(length, 2))
    throw InputError(
        "a filter before 'spectrum' is about as long as its FFT, which ties the spectra together; give a level");
  axes_["time"] = AxisNoise(in_time);
  axes_[axis] = AxisNoise(in_frequency);
  if (!are_independent(axes_.at("time").squared(), kLongSum)) of_overlapping_spectra_ = {"time", axis};
  is_linear_ = false;
  inputs_ = {};
  scale_.reset();
  measurement_.reset();
  bound_.reset();
  doubt_of_powers_ = 1;
  real_bins_ = real_bins;
}

void NoiseModel::square(double powers) {
  for (auto& [name, axis] : axes_) axis = axis.squared();
  is_linear_ = false;
  inputs_ = GammaSum({{1, powers}});
  scale_.reset();
  centred_ = false;
  doubt_of_powers_ = 1;
}

void NoiseModel::state_powers(double powers) {
  inputs_ = GammaSum({{1, 1}});
  // So many that a sample is as skewed as a plain sum of `powers`.
  const double skewness = shape().skewness();
  inputs_ = inputs_.with_more_powers(powers * skewness * skewness / 4);
  doubt_of_powers_ = 1;
}

void NoiseModel::rename(const std::string& axis, const std::string& name) {
  axes_[name] = std::exchange(axes_[axis], {});
}

GammaSum NoiseModel::shape_with(const AxisNoise& time) const {
  GammaSum shape = inputs_;
  for (const auto& [name, axis] : axes_) {
    if (!shape.is_gaussian()) shape = shape.summed((name == "time" ? time : axis).independent_parts());
  }
  return shape;
}

double NoiseModel::variance() const {
  double product = 1;
  for (const auto& [name, axis] : axes_) product *= axis.variance();
  return product;
}

double NoiseModel::variance_of_frames(u64 frames) const {
  const AxisNoise& time = axes_.at("time");
  return time.reach() == 1 ? static_cast<double>(frames) : time.summed(frames).variance() / time.variance();
}

double NoiseModel::share_left() const {
  double product = 1;
  for (const auto& [name, axis] : axes_) product *= axis.share_left();
  return product;
}

double NoiseModel::deviation() const {
  if (!scale_) throw InputError("the noise of this stage's input is unknown; put normalize before it, or give a level");
  if (!centred_) {
    throw InputError(
        "the mean of this stage's noise is unknown; put normalize, with 'centre', before it, or give a level");
  }
  return *scale_ * std::sqrt(variance() * share_left());
}

NoiseModel::Look NoiseModel::look_at(u64 width, u64 narrower) const {
  const AxisNoise& time = axes_.at("time");
  const AxisNoise sums = time.summed(width);
  const auto variance_of = [&](u64 length) { return length == 0 ? 0 : time.summed(length).variance(); };
  // The narrower boxcar lies within this one, with these samples on either side.
  const u64 before = (width / 2) - (narrower / 2);
  const u64 after = width - narrower - before;
  const double covariance =
      (variance_of(narrower + before) + variance_of(narrower + after) - variance_of(before) - variance_of(after)) / 2;
  const double share = sums.share_left() / time.share_left();
  return {.shape = shape_with(sums),
          .deviation = deviation() * std::sqrt(share),
          .share_left = share_left() * share / share_measured_,
          .correlation = narrower == 0 ? 0 : covariance / std::sqrt(sums.variance() * variance_of(narrower)),
          .width = width};
}

std::optional<NoiseModel::Footprint> NoiseModel::footprint(u64 width) const {
  if (!is_linear_) return std::nullopt;
  const AxisNoise& along = axes_.at(measurement_->axis);
  return Footprint{along.summed(measurement_->axis == "time" ? width : 1).octaves(), summed_};
}

std::vector<std::vector<NoiseModel::Look>> NoiseModel::looks() const {
  if (widths_.empty()) return {{look_at(1, 0)}};
  std::vector<std::vector<Look>> groups;
  u64 index = 0;
  for (const u64 end : group_ends_) {
    std::vector<Look>& group = groups.emplace_back();
    for (; index < end; ++index) group.push_back(look_at(widths_[index], group.empty() ? 0 : widths_[index - 1]));
  }
  return groups;
}

}  // namespace sluice
