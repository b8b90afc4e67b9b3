// Limits on JSON that comes from outside.
#pragma once

#include <string_view>

#include "sluice/kernels/portable.hpp"

namespace sluice {

inline constexpr u64 kDeepestJson = 64;
inline constexpr u64 kMostJsonKeys = 4096;  // in one object

// Throws an InputError for a text past those limits. It comes before the JSON library, which has none: that copies and
// prints by recursion, and searches an ordered object from its start for each key.
void check_json_bounds(std::string_view text);

}  // namespace sluice
