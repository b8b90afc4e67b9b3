// Estimates Gaussian noise from medians, which pulses hardly move.
#pragma once

#include <algorithm>
#include <span>

namespace sluice {

// For Gaussian noise, the median distance to the median is 0.6745 deviations.
inline constexpr double kDeviationsPerMedianDistance = 1.4826;

// The upper one, of an even number. It reorders the values, of which there must be some.
inline double median_in_place(std::span<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace sluice
