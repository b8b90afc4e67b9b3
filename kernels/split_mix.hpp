#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// SplitMix64: random bits from a counter.
constexpr u64 split_mix(u64 bits) {
  bits += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

}  // namespace sluice
