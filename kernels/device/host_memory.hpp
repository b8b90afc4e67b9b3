// Allocates host memory for samples.
#pragma once

#include <optional>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Zeroed memory for std::free, with a vector's slack after it. A large allocation asks for huge pages, which are
// quicker to lock and spare the TLBs of both the CPU and the link. `numa_node` is a preference.
std::byte* allocate_host_pages(u64 bytes, std::optional<u32> numa_node = {});

// What allocate_host_pages() really takes.
u64 host_pages_size(u64 bytes);

}  // namespace sluice
