// Measures how the source's baseline moves within the windows of `normalize`, as with a ramp or with slow steps.
#pragma once

#include <vector>

#include "sluice/stages/detectors/source_noise.hpp"

namespace sluice {

// One block of samples, in deviations of their noise.
struct Wander {
  double offset;    // of its mean, from the line between its neighbouring windows' means
  double variance;  // of the means of its window's blocks
};

// The blocks of a few series along `axis`, which is named as in a NoiseModel, for each of kNoiseStretches. A block
// whose offset, times `gain`, stands far out of its window counts in neither that window's mean nor its variance.
std::array<std::vector<Wander>, kNoiseStretches> measure_wander(const StreamInfo& stream,
                                                                std::span<const std::byte> frames,
                                                                const std::string& axis, u64 window, u64 block,
                                                                double gain);

}  // namespace sluice
