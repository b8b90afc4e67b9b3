#pragma once

#include <bit>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A stream of float32 whose lowest bits say which of a few filters gave each sample. Any detector can then search
// it as it is, and still report the filter's width. The samples keep five decimal digits.
struct WidthTags {
  static constexpr u32 kMost = 64;

  std::vector<u64> widths;

  // An infinity has no bits to spare, and so reads as the first width.
  SLUICE_HOST_DEVICE static float tagged(float sample, u32 index) {
    const u32 bits = std::bit_cast<u32>(sample);
    constexpr u32 kExponent = 0x7f800000;
    return std::bit_cast<float>((bits & kExponent) == kExponent ? bits : (bits & ~(kMost - 1)) | index);
  }

  // So does a value that is none of the stream's samples, if its bits name no filter.
  [[nodiscard]] u64 width_of(float sample) const {
    const u32 index = std::bit_cast<u32>(sample) % kMost;
    return widths[index < widths.size() ? index : 0];
  }
};

}  // namespace sluice
