// How much host memory is free, and how much this process has used.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// What the kernel, and any container or batch job around this process, can give without swapping.
u64 available_host_bytes();

// The most that this process has held.
u64 peak_resident_bytes();

}  // namespace sluice
