// Turns red noise down to the level of the white noise beside it, on the CPU.
//
// A series is the sum of its *octaves*: the differences between ever wider triangular means of it. Each octave is
// scaled so that its noise is what white noise would have there. No gain is higher than a narrower octave's, so a
// pulse only ever lowers its surroundings, and makes no second pulse. A bright pulse is kept out of the wider
// means, so that a train of them is not taken for noise.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

class Whitener {
 public:
  // A sample reads those within `widest` of it, rounded down to a power of two.
  explicit Whitener(u64 widest);

  static u64 scratch_size(u64 samples) { return (2 * samples) + kMostMeasured; }
  // It measures the noise on the whole series, whose baseline must be near 0. NaNs have no weight, and stay.
  void whiten(std::span<double> series, std::span<double> scratch) const;

 private:
  static constexpr u64 kMostMeasured = 4096;

  std::vector<double> white_;  // each octave's deviation, in white noise of deviation 1; the last is all that is wider
};

}  // namespace sluice
