// Measures how the source's noise is spread over time scales, which shows a wandering baseline and a common mode.
#pragma once

#include <map>
#include <vector>

#include "sluice/stages/detectors/source_noise.hpp"

namespace sluice {

// Entry j is the variance of the difference between two neighbouring sums of 2^j samples along `axis`, over that which
// independent samples would give (a Haar wavelet variance). Before that, `summed` neighbours are added along each other
// axis. Axes are named as in a NoiseModel. The list ends where the frames are too few.
std::vector<NoiseFigure> measure_octaves(const StreamInfo& stream, std::span<const std::byte> frames,
                                         const std::string& axis, const std::map<std::string, double>& summed);

}  // namespace sluice
