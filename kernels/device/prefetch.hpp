// Asks the CPU for memory ahead of its use.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// For CPU code that strides through more rows at once than the processor follows by itself. The address, which is
// `skip` bytes past `base`, need not exist.
SLUICE_HOST_DEVICE inline void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] u64 skip,
                                        [[maybe_unused]] u64 bytes) {
#ifndef __CUDA_ARCH__
  constexpr u64 kLine = 64;
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(base) + skip;
  for (u64 offset = 0; offset < bytes; offset += kLine)
    __builtin_prefetch(reinterpret_cast<const void*>(first + offset), 0, 2);  // NOLINT(performance-no-int-to-ptr)
#endif
}

}  // namespace sluice
