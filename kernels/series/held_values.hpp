// Finds the stretches of a series that a recorder or a cleaner has filled with one value, on the CPU.
#pragma once

#include <span>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A run that is this long is never chance, unless the series is sparse. So this much of the series on either side of a
// sample is enough to judge it.
inline constexpr u64 kLongestRunOfChance = 64;

// Makes NaNs of each run of equal values that chance would give less than once in 10^9 samples. A run at the series'
// highest value stays, unless that is 0: it is a pulse that saturates.
void drop_held_values(std::span<double> series);

}  // namespace sluice
