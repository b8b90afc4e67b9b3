// Turns samples as a source gives them into samples that stages can read.
#pragma once

#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// Writes the values that `table` has for codes of 1, 2, 4 or 8 bits. A column is a value; there is one row.
template <class T>
struct Unpack {
  const std::uint8_t* bytes;
  const T* table;
  T* to;
  u32 bits;
  bool high_first;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    for (u64 value = first; value < first + Lanes; ++value) {
      const auto low_shift = static_cast<u32>(value * bits % 8);
      const u32 shift = high_first ? 8 - bits - low_shift : low_shift;
      to[value] = table[(bytes[value * bits / 8] >> shift) & ((1U << bits) - 1)];
    }
  }
};

// With no samples to read, it writes NaNs.
template <class Real>
struct ToReal {
  AnySamples from;
  Real* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    if (from.data != nullptr) return store(from.load<Real, Lanes>(first), to + first);
    for (u32 lane = 0; lane < Lanes; ++lane) to[first + lane] = std::numeric_limits<Real>::quiet_NaN();
  }
};

}  // namespace sluice
