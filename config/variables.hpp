// Replaces ${...} in a pipeline's values.
#pragma once

#include "sluice/kernels/portable.hpp"
#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// A process among those of a farm.
struct Rank {
  u64 number = 0;
  u64 count = 1;
};

// Replaces ${rank}, ${ranks} and environment variables in every value.
void replace_variables(Value& settings, const Rank& rank, Mistakes& mistakes);

bool names_rank(const Value& settings);

}  // namespace sluice
