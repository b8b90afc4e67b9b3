// The least and greatest sample of every aligned block of 16, 256, 4,096... samples of a series that is there whole.
// A walk from a peak skips whole blocks by them, so its time grows with the logarithm of its length.
#pragma once

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

struct LowAndHigh {
  double low;
  double high;  // a NaN if there is any
};

class Extremes {
 public:
  static constexpr u32 kBitsPerLevel = 4;
  static constexpr u32 kFanOut = 1U << kBitsPerLevel;

  // With no blocks, a walk goes sample by sample.
  explicit Extremes(AnySamples samples = {}) : samples_(samples) {}

  // For walks of up to `reach` samples. `memory` holds bytes() on the queue's device.
  Extremes(const Queue& queue, AnySamples samples, u64 length, u64 reach, std::byte* memory);
  static u64 bytes(u64 length, u64 reach) {
    return depth_for(length, reach) == 0 ? 0 : ceil_div(length, kFanOut - 1) * sizeof(LowAndHigh);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 depth() const { return depth_; }
  // Level 0 has the samples themselves.
  [[nodiscard]] SLUICE_HOST_DEVICE LowAndHigh at(u32 level, u64 block) const {
    if (level != 0) return levels_[level - 1][block];
    const auto sample = samples_.at<double>(block);
    return {sample, sample};
  }

 private:
  static u32 depth_for(u64 length, u64 reach) {
    u32 depth = 0;
    for (u64 blocks = std::min(length, reach) / kFanOut; blocks >= kFanOut; blocks /= kFanOut) ++depth;
    return depth;
  }

  AnySamples samples_;
  std::array<const LowAndHigh*, 64 / kBitsPerLevel> levels_{};
  u32 depth_ = 0;
};

// Makes the next level. A Grid of one row, with a column for each of its blocks.
struct GatherExtremes {
  Extremes lower;
  LowAndHigh* extents;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    for (u64 block = column; block < column + Lanes; ++block) {
      LowAndHigh whole = lower.at(lower.depth(), block * Extremes::kFanOut);
      for (u32 part = 1; part < Extremes::kFanOut; ++part) {
        const auto [low, high] = lower.at(lower.depth(), (block * Extremes::kFanOut) + part);
        whole = {std::min(whole.low, low), high != high ? high : std::max(whole.high, high)};
      }
      extents[block] = whole;
    }
  }
};

inline Extremes::Extremes(const Queue& queue, AnySamples samples, u64 length, u64 reach, std::byte* memory)
    : samples_(samples) {
  auto* extents = reinterpret_cast<LowAndHigh*>(memory);
  for (u64 blocks = length / kFanOut; depth_ < depth_for(length, reach); extents += blocks, blocks /= kFanOut) {
    run_grid(queue, {1, blocks, kFanOut}, GatherExtremes{*this, extents});
    levels_[depth_++] = extents;
  }
}

}  // namespace sluice
