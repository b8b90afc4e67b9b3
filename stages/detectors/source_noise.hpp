// Measures how far the source's noise is from independent and Gaussian, so that no level rests on the wrong law.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// What some frames show of a figure of their noise. With no evidence, any value is possible.
struct NoiseFigure {
  // They differ where pulses, which are not noise, could account for the rest.
  double low = 0;
  double high = 0;
  double margin = HUGE_VAL;  // of error, which noise alone all but never exceeds

  // The measured value nearest to an assumed one. Nothing, if that may be true.
  [[nodiscard]] std::optional<double> instead_of(double assumed) const {
    const double nearest = std::clamp(assumed, low, high);
    return std::abs(nearest - assumed) > margin ? std::optional(nearest) : std::nullopt;
  }

  // Noise is the same all along, and a burst is not. So where a stretch of the frames belies this figure of the whole,
  // that of any stretch may be the noise's.
  void allow_for(std::span<const NoiseFigure> stretches);
};

inline constexpr u64 kNoiseStretches = 4;

struct SourceNoise {
  NoiseFigure skewness;
  NoiseFigure excess_kurtosis;  // as far as both tails show it
  NoiseFigure correlation;      // of neighbours along the axis
  NoiseFigure unsteadiness;     // the relative variance of the noise's variance, from place to place within a window
};

// `axis` is named as in a NoiseModel, and `window` is in samples along it. Complex samples and tables give no evidence.
SourceNoise measure_noise(const StreamInfo& stream, std::span<const std::byte> frames, const std::string& axis,
                          u64 window);

}  // namespace sluice
