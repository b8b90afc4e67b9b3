// Reads a few of a stream's samples on the host, whatever their type or packing.
#pragma once

#include <cstring>
#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Fills `values` with every `stride`th value from number `first` on. Scaled samples are given as they are stored.
inline void read_values(const StreamInfo& stream, const std::byte* samples, u64 first, std::span<double> values,
                        u64 stride = 1) {
  if (const std::optional<Packing>& packing = stream.packing) {
    for (u64 index = 0; index < values.size(); ++index) {
      const u64 bit = (first + (index * stride)) * packing->bits;
      const u64 shift = packing->high_first ? 8 - packing->bits - (bit % 8) : bit % 8;
      values[index] = packing->levels[(std::to_integer<u32>(samples[bit / 8]) >> shift) & ((1U << packing->bits) - 1)];
    }
    return;
  }
  visit_sample_type(stream.type, [&]<class T>(T sample) {
    for (u64 index = 0; index < values.size(); ++index) {
      std::memcpy(&sample, samples + ((first + (index * stride)) * sizeof(T)), sizeof(T));
      values[index] = static_cast<double>(sample);
    }
  });
}

}  // namespace sluice
