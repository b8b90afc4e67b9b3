// The frames that a menu's random lines pick.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "sluice/kernels/base/split_mix.hpp"

namespace sluice {

// Picks each frame with one chance, by its number and a seed alone.
//
// Time is cut into tiles that hold about one pick each, and a tile's picks are steps of geometric length from its first
// frame. That is the same as a draw for every frame, at the cost of a few for every pick.
class RandomFrames {
 public:
  RandomFrames(double chance, u64 seed, std::string_view name)
      : log_miss_(std::log1p(-chance)),
        tile_(chance == 0 ? 0 : std::bit_ceil(static_cast<u64>(std::min(1 / chance, 0x1p60)))),
        key_(split_mix(seed)) {
    for (const char letter : name) key_ = split_mix(key_ + static_cast<unsigned char>(letter));
  }

  // The first pick at or after this frame, or kUnbounded.
  u64 next_from(u64 frame) {
    if (frame < asked_ || frame > next_) next_ = find_from(frame);
    asked_ = frame;
    return next_;
  }

 private:
  [[nodiscard]] u64 find_from(u64 frame) const {
    if (tile_ == 0) return kUnbounded;
    for (u64 tile = frame / tile_; tile < kUnbounded / tile_; ++tile) {
      u64 bits = key_ ^ split_mix(tile);
      for (u64 offset = 0; offset < tile_; ++offset) {
        bits = split_mix(bits);
        const double uniform = static_cast<double>((bits >> 11U) + 1) * 0x1p-53;
        offset += static_cast<u64>(std::min(std::log(uniform) / log_miss_, static_cast<double>(tile_)));
        if (offset < tile_ && (tile * tile_) + offset >= frame) return (tile * tile_) + offset;
      }
    }
    return kUnbounded;
  }

  double log_miss_;
  u64 tile_;
  u64 key_;
  u64 asked_ = kUnbounded;
  u64 next_ = 0;
};

}  // namespace sluice
