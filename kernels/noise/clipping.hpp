// Tells noise from signal in robust moments.
#pragma once

#include <algorithm>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// How many deviations above its mean a sum of powers is as rare as a Gaussian is at `sigmas` (Wilson and Hilferty's
// cube root).
SLUICE_HOST_DEVICE inline double as_rare_as(double sigmas, double skewness) {
  const double spread = std::max(skewness / 2, 0.0);  // the powers' deviation over their mean
  const double slope = (sigmas / 3) - (spread / 9);
  const double step = slope * spread;
  return slope * (3 + (step * (3 + step)));
}

// Samples fall into zones by their distance from the mean. The core always counts as noise, and outliers never do.
// The shoulders between them count in full too, unless a signal's wings lie there.
struct Clipping {
  static constexpr double kCoreSigmas = 2.5;
  static constexpr double kOutlierSigmas = 4;
  static constexpr double kSignalDeviations = 8;  // an outlier beyond these is no tail of noise, but a signal

  SLUICE_HOST_DEVICE explicit Clipping(double of_skewness = 0)
      : skewness(of_skewness),
        below(as_rare_as(kOutlierSigmas, -skewness)),
        above(as_rare_as(kOutlierSigmas, skewness)) {}

  // The weight of the shoulders' samples. In Gaussian noise their squares come to a ninth of the core's, and in powers
  // to more; they may have about twice that. A tail of unknown shape is left alone, unless the signal itself shows.
  [[nodiscard]] SLUICE_HOST_DEVICE double shoulder_weight(double core_squares, double shoulder_squares,
                                                          double shoulder_count, double signal_count) const {
    constexpr double kWingsPerSignal = 4;
    constexpr double kFewPowers = 0.9;  // a skewness from which the tail's shape counts as known
    const double size = std::max(skewness, -skewness);
    const double allowed = (0.25 + (0.1 * size)) * core_squares;
    if (shoulder_squares <= allowed) return 1;
    const double least = size > kFewPowers ? 0 : 1 - (kWingsPerSignal * signal_count / shoulder_count);
    return std::max(allowed / shoulder_squares, least);
  }

  double skewness;
  double below;  // where outliers begin, in deviations
  double above;
};

}  // namespace sluice
