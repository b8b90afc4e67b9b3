// Finds the peaks of a series that is there whole, on the CPU, with nothing to set up.
#pragma once

#include <optional>
#include <span>

#include "sluice/kernels/base/level.hpp"

namespace sluice {

// Writes where the peaks that reach `height` are, a flat top at its middle, and returns how many there are.
// `places` has room for half the length.
u64 find_peak_places(SampleType type, const std::byte* samples, u64 length, Level height, u64* places);

// What a peak needs at the least. A few samples beside it show whether it may have that.
struct PeakScreen {
  bool is_flat = false;  // on top
  std::optional<double> threshold;
  std::optional<double> prominence;
  u64 reach = 0;  // of that
};

// Moves the places that pass to the front, and returns how many they are.
u64 screen_peak_places(SampleType type, const std::byte* samples, u64 length, const PeakScreen& screen,
                       std::span<u64> places);

}  // namespace sluice
