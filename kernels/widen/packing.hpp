// Describes samples of fewer bits than their type, and the values that they stand for.
#pragma once

#include <vector>

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/device.hpp"

namespace sluice {

// Values stored as codes of 1, 2, 4 or 8 bits. They stand for values of int8, uint8 or float32.
struct Packing {
  u32 bits = 8;
  bool high_first = false;    // the first value of a byte is in its highest bits
  std::vector<float> levels;  // the value of each of the 2^bits codes

  bool operator==(const Packing&) const = default;

  static Packing of_unsigned(u32 bits, bool high_first);
  static Packing of_twos_complement(u32 bits, bool high_first);

  // The levels as samples of this type, for unpack().
  [[nodiscard]] std::vector<std::byte> table(SampleType type) const;
};

struct Unpacking {
  const std::byte* codes;
  const std::byte* table;
  std::byte* values;
  u64 count;
};

// All three arrays are on the queue's device.
void unpack(const Queue& queue, const Packing& packing, SampleType type, const Unpacking& arrays);

}  // namespace sluice
