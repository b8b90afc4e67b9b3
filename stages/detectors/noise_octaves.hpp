// Measures how the source's noise is spread over time scales, which shows a wandering baseline and a common mode.
#pragma once

#include <map>
#include <vector>

#include "sluice/stages/detectors/source_noise.hpp"

namespace sluice {

struct NoiseOctaves {
  // Entry j is the variance of the difference between two neighbouring sums of 2^j samples, over that which independent
  // samples would give (a Haar wavelet variance). The list ends where the frames are too few.
  std::vector<NoiseFigure> variances;
  // The first entry that a *swell* dominates: a hum, a ramp or a train of steps, whose tails are short.
  std::optional<size_t> swell_from;
  double floor = 1;  // the variance without that. It is under 1 where a quick tone has passed for noise
};

// Whether a steady slope counts, or a baseline follows it.
enum class Slopes : std::uint8_t { count, are_followed };

// Along `axis`, once `summed` neighbours are added along each other axis. Axes are named as in a NoiseModel.
NoiseOctaves measure_octaves(const StreamInfo& stream, std::span<const std::byte> frames, const std::string& axis,
                             const std::map<std::string, double>& summed, Slopes slopes);

}  // namespace sluice
