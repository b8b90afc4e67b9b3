// Cuts the channels of a carrier search into overlapping bands, whose size depends on neither the device nor the width
// of a spectrum.
#pragma once

#include "sluice/kernels/carriers/flatten.hpp"

namespace sluice {

class BandLayout {
 public:
  // Two bands may fit a carrier on their seam a little differently, so each takes what starts this far beyond it.
  static constexpr u64 kSeamSlack = 256;

  BandLayout() = default;
  // A carrier is crossed by paths that start up to twice the drift away.
  BandLayout(u64 channels, u64 frames, u64 most_drift)
      : channels_(channels),
        overlap_(ceil_to(2 * most_drift, kFlattenBlock) + kFlattenReach + (2 * kSeamSlack)),
        own_(std::max(ceil_to(kSamples / frames, kFlattenBlock), 4 * overlap_)) {}

  [[nodiscard]] u64 count() const { return ceil_div(channels_, own_); }
  [[nodiscard]] u64 widest() const { return std::min(own_ + (2 * overlap_), channels_); }
  [[nodiscard]] u64 first(u64 band) const { return saturating_sub(band * own_, overlap_); }
  [[nodiscard]] u64 width(u64 band) const { return std::min(((band + 1) * own_) + overlap_, channels_) - first(band); }
  // The channels that it does not leave to its neighbours.
  [[nodiscard]] std::pair<u64, u64> own(u64 band) const {
    return {band * own_, std::min((band + 1) * own_, channels_)};
  }

 private:
  static constexpr u64 kSamples = u64{1} << 22U;

  u64 channels_ = 1;
  u64 overlap_ = 0;
  u64 own_ = 1;
};

}  // namespace sluice
