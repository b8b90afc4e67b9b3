// Sums of 64-bit integers may overflow. So the samples' two halves are summed apart, and checked as they are joined.
#pragma once

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// There is one row. Signed samples are raised by 2^63, so that both halves are unsigned.
struct RaiseSamples {
  static constexpr u32 kGpuLanes = 2;

  const u64* samples;
  u64 raise;
  u64* raised;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<u64, Lanes> words = load_vector<Lanes>(samples + first);
    for (u64& word : words) word += raise;
    store(words, raised + first);
  }
};

struct JoinHalves {
  const u64* halves;  // for each window, the sum of the low halves and that of the high ones
  u64 raise;
  u64 terms;
  u64* sums;
  u32* overflow;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    constexpr u64 kHalfBits = 32;
    const u64 high_excess = (terms - 1) * (raise >> kHalfBits);  // leaves the sum raised once, as a sample was
    u64 beyond = 0;
    for (u64 at = first; at < first + Lanes; ++at) {
      const u64 low = halves[2 * at];
      const u64 high = halves[(2 * at) + 1] + (low >> kHalfBits) - high_excess;
      beyond |= high >> kHalfBits;
      sums[at] = ((high << kHalfBits) | static_cast<u32>(low)) - raise;
    }
    if (beyond == 0) return;
#ifdef __CUDA_ARCH__
    *overflow = 1;
#else
    std::atomic_ref(*overflow).store(1, std::memory_order_relaxed);
#endif
  }
};

}  // namespace sluice
