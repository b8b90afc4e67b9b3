// What a stream's noise is like after its stages, for `false_alarm_rate` and true S/N.
#pragma once

#include <map>
#include <set>

#include "sluice/kernels/noise/clipping.hpp"
#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/common/axis_noise.hpp"

namespace sluice {

// Follows noise from the source, where samples are taken to be independent, through the stages after it. Each stage
// adds a step to its output's `noise`, which calls what the stage does here. What cannot be followed throws an
// InputError that says why.
class NoiseModel {
 public:
  // One of the values that a sample is the best of.
  struct Look {
    GammaSum shape;
    double deviation;
    double share_left;   // of its variance, by baselines, beyond what a later measurement saw
    double correlation;  // with the look before it
    u64 width;           // of its boxcar
  };

  // Which of the source's samples make up one of ours.
  struct Footprint {
    std::vector<AxisNoise::Octave> octaves;  // along the axis of the measurement
    std::map<std::string, double> summed;    // along each axis
  };

  // That of the latest `normalize`.
  struct Measurement {
    std::string axis;
    double samples;  // as many independent ones
    std::optional<Clipping> outliers;
    u64 window = 1;          // in the source's samples, once the model has it
    double redundancy = 1;   // as in AxisNoise
    bool is_summed = false;  // since
    double skewness = 0;     // of the samples that it is taken on
    Footprint footprint{};
  };

  // The tightest bound on samples on the way, in deviations.
  struct Bound {
    double deviations;
    std::string cause;
    double summed = 1;  // the bounded samples in one of ours
  };

  struct SourceLaw {
    GammaSum shape;
    std::string axis = "time";
    double correlation = 0;  // of neighbours along that
  };

  // `law`, if given, takes the place of that which the source's noise is assumed to have.
  explicit NoiseModel(const Noise& noise, const std::optional<SourceLaw>& law = std::nullopt);

  void filter(const std::string& axis, const std::vector<double>& taps);
  void sum(const std::string& axis, u64 length);
  void integrate(const std::string& axis, u64 length);
  // Adds one sample from each of `length` positions, wherever they lie on other axes. The axis is gone afterwards.
  void sum_along_tracks(const std::string& axis, u64 length);
  void multiply(double factor);
  void take_best_boxcar(const std::vector<u64>& widths, const std::vector<u64>& group_ends);

  // Subtracts something that leaves the mean unknown.
  void shift() { centred_ = false; }
  void subtract_mean(const std::string& axis, double length, bool of_own_samples = true);
  // The mean is over this axis and others at once, so the variance of a later sum along it must be measured.
  void subtract_mean_of_region(const std::string& axis);
  void divide_by_deviation(Measurement measurement);
  void clip(double limit);
  void bound(double deviations, const std::string& cause);

  // The correlations of one bin with itself in later spectra, and with the next bins. A share `real_bins` of the bins
  // has no imaginary part.
  void take_spectra(u64 length, const std::vector<double>& in_time, const std::string& axis,
                    const std::vector<double>& in_frequency, double real_bins);
  void square(double powers);
  void state_powers(double powers);
  void rename(const std::string& axis, const std::string& name);
  // A later sum along this axis cannot be followed, for this reason.
  void bar_sums(const std::string& axis, const std::string& reason) { barred_[axis] = reason; }

  [[nodiscard]] GammaSum shape() const { return shape_with(axes_.at("time")); }
  // That of a sum of so many frames, over that of one. Baselines are left out of account.
  [[nodiscard]] double variance_of_frames(u64 frames) const;
  // One group of looks for each position on a boxcar's axis `scale`; else one look.
  [[nodiscard]] std::vector<std::vector<Look>> looks() const;
  // That of a boxcar of this width, after a measurement. Nothing, unless a sample is a weighted sum of the source's.
  [[nodiscard]] std::optional<Footprint> footprint(u64 width) const;
  [[nodiscard]] const std::optional<Measurement>& measurement() const { return measurement_; }
  [[nodiscard]] const std::optional<Bound>& tightest_bound() const { return bound_; }
  // The factor by which the number of powers may be off, either way.
  [[nodiscard]] double doubt_of_powers() const { return doubt_of_powers_; }
  [[nodiscard]] double real_bins() const { return real_bins_; }

 private:
  // Does what all sums of so many samples along an axis have in common, and returns that axis.
  AxisNoise& begin_sum(const std::string& axis, double samples);
  [[nodiscard]] GammaSum shape_with(const AxisNoise& time) const;
  [[nodiscard]] double variance() const;
  [[nodiscard]] double share_left() const;
  [[nodiscard]] double deviation() const;
  [[nodiscard]] Look look_at(u64 width, u64 narrower) const;

  std::map<std::string, AxisNoise> axes_{{"time", {}}};
  GammaSum inputs_;
  std::optional<double> scale_;  // the deviation, over that which the axes give
  bool centred_ = false;
  double share_measured_ = 1;
  double doubt_of_powers_ = 1;
  double real_bins_ = 0;
  std::optional<Measurement> measurement_;
  std::optional<Bound> bound_;

  bool is_linear_ = true;
  std::map<std::string, double> summed_;
  std::map<std::string, std::string> barred_;
  std::set<std::string> in_regions_;
  std::set<std::string> of_overlapping_spectra_;

  std::vector<u64> widths_;
  std::vector<u64> group_ends_;
};

// The model's name for an axis. The first is time, whatever the source calls it.
inline std::string noise_axis(const StreamInfo& stream, size_t axis) {
  return axis == 0 ? "time" : stream.axes[axis].name;
}

// For a stage after which no level can be set from a rate.
inline void lose_track_of(Noise& noise, const std::string& reason) {
  noise.then([reason](NoiseModel& /*model*/) { throw InputError(reason + "; give a level"); });
}

}  // namespace sluice
