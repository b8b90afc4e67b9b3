// The deviation of noise about 0, which a few large values hardly move.
#pragma once

#include <cmath>

#include "sluice/kernels/noise/median.hpp"

namespace sluice {

// It reorders the distances, of which there must be some. Among few of them, a signal's wings would weigh too much in
// a mean, so there the median alone counts.
inline double deviation_of_distances(std::span<double> distances) {
  constexpr size_t kLeastForMean = 64;
  constexpr double kClip = 4;
  const double rough = median_in_place(distances) * kDeviationsPerMedianDistance;
  if (distances.size() < kLeastForMean) return rough;
  double squares = 0;
  double count = 0;
  for (const double distance : distances) {
    squares += distance <= kClip * rough ? distance * distance : 0;
    count += distance <= kClip * rough ? 1 : 0;
  }
  return std::sqrt(squares / count);
}

}  // namespace sluice
