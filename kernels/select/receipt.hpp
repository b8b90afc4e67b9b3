// Tells the host that a small kernel has finished.
#pragma once

#include <algorithm>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A kernel's own word that it is done, polled in host memory: several microseconds quicker than CUDA's events.
// It is one store, so it needs no fence between its parts.
struct Receipt {
  u64 bits = 0;  // until it is signed

  SLUICE_HOST_DEVICE static Receipt of(u64 pieces, u64 nanoseconds) {
    return {(u64{1} << 63U) | (std::min<u64>(pieces, INT32_MAX) << 32U) | std::min<u64>(nanoseconds, UINT32_MAX)};
  }

  [[nodiscard]] bool is_signed() const { return bits != 0; }
  // They come in no order. If they are more than the page holds, the page is of no use.
  [[nodiscard]] u64 pieces() const { return (bits >> 32U) & INT32_MAX; }
  [[nodiscard]] u64 nanoseconds() const { return bits & UINT32_MAX; }
};

}  // namespace sluice
