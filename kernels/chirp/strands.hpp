// Two ways to give a lane several values, while neighbouring lanes still read neighbouring memory.
#pragma once

#include <algorithm>
#include <cstring>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// A row is cut into tiles, and a tile into *strands* of every 32nd value.
struct Strands {
  static constexpr u32 kAcross = 32;

  u32 length;
  u32 terms;  // of a strand
  u32 count;  // in a row

  Strands(u32 row_length, u32 most_terms)
      : length(row_length), terms(std::clamp(length / kAcross, 1U, most_terms)), count(length / terms) {}

  [[nodiscard]] SLUICE_HOST_DEVICE u64 tile_start(u64 strand) const { return (strand - (strand % kAcross)) * terms; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 start(u64 strand) const { return tile_start(strand) + (strand % kAcross); }
};

// Or a lane takes a *quad* of four aligned floats, which a GPU moves in one instruction.
inline constexpr u32 kQuad = 4;

// Gives something to index. The CPU needs no copy.
template <size_t Count>
SLUICE_HOST_DEVICE auto load_quads(const float* from) {
#ifdef __CUDA_ARCH__
  std::array<float, Count> values;
  for (size_t at = 0; at < Count; at += kQuad) {
    const float4 quad = *reinterpret_cast<const float4*>(from + at);
    std::memcpy(&values[at], &quad, sizeof quad);
  }
  return values;
#else
  return from;
#endif
}

template <size_t Count>
SLUICE_HOST_DEVICE void store_quads(const std::array<float, Count>& values, float* to) {
#ifdef __CUDA_ARCH__
  for (size_t at = 0; at < Count; at += kQuad)
    *reinterpret_cast<float4*>(to + at) = {values[at], values[at + 1], values[at + 2], values[at + 3]};
#else
  store(values, to);
#endif
}

}  // namespace sluice
