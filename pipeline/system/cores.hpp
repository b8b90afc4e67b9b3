// Counts the cores that a run may use, and pins threads to them.
#pragma once

#include <cstddef>
#include <span>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The cores that this process may use, by its affinity and its container's quota.
u64 usable_cores();
bool may_run_on(u64 core);

// Pins the calling thread to `cores[place]`, if the list is that long.
void pin_thread(std::span<const u64> cores, size_t place);

}  // namespace sluice
