// Works out a level from a stream's noise model.
#pragma once

#include "sluice/kernels/base/level.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// The level that a sample of the stream's noise passes with this chance. Throws an InputError that says why, if the
// chance at that level could be off by more than a factor of 2.
double level_passed_by_noise(const StreamInfo& stream, double chance, Polarity polarity);

}  // namespace sluice
