// Finds the peaks of a series that is there whole, on the CPU, with nothing to set up.
#pragma once

#include "sluice/kernels/base/level.hpp"

namespace sluice {

// Writes where the peaks that reach `height` are, a flat top at its middle, and returns how many there are.
// `places` has room for half the length.
u64 find_peak_places(SampleType type, const std::byte* samples, u64 length, Level height, u64* places);

}  // namespace sluice
