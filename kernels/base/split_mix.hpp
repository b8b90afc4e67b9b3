// Random numbers that depend on a counter alone, and so are the same on every device.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

inline constexpr u64 kSplitMixStep = 0x9e3779b97f4a7c15U;

constexpr u64 mix_bits(u64 bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

// SplitMix64: random bits from a counter.
constexpr u64 split_mix(u64 counter) {
  return mix_bits(counter + kSplitMixStep);
}

}  // namespace sluice
