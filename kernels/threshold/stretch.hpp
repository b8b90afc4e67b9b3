// The pieces that the threshold's kernel gives: stretches of samples over the release level.
#pragma once

#include <span>

#include "sluice/kernels/base/level.hpp"

namespace sluice {

// Offsets count samples from the stretch's start. Sums keep the data's sign.
struct Stretch {
  Number sum;
  Number sum_from_opening;
  u64 element;
  u64 peak_key;
  u32 length;
  u32 peak_offset;
  std::uint16_t opening_offset;  // of the first sample that would open a run; `length` if there is none
  std::uint16_t is_whole_run;    // if not 0, it opens, and the samples before and after it are not over the release

  [[nodiscard]] SLUICE_HOST_DEVICE bool opens() const { return opening_offset < length; }
};

// The same in half the bytes, for samples of up to 4. Where runs are many, their bytes bound the rate.
struct PackedStretch {
  u64 peak_element;
  u32 peak_bits;
  std::uint8_t length;
  std::uint8_t peak_offset;
  std::uint8_t opening_offset;
  std::uint8_t is_whole_run;
  i64 sum;  // or a double's bits
  i64 sum_from_opening;

  static constexpr bool holds(u64 sample_bytes) { return sample_bytes <= sizeof(u32); }

  // Whether these pieces are packed. A farm's checkpoint may hold either kind for one type of samples.
  // Where `length` is, a Stretch has only the sign of its sum.
  static bool are(std::span<const std::byte> pieces) {
    return !pieces.empty() && static_cast<std::int8_t>(pieces[offsetof(PackedStretch, length)]) > 0;
  }

  // `stride` is the distance between the samples of a series.
  template <class T>
  SLUICE_HOST_DEVICE static PackedStretch of(const Stretch& stretch, u64 stride) {
    return {stretch.element + (stretch.peak_offset * stride),
            std::bit_cast<u32>(static_cast<Widened<T>>(+from_key<T>(stretch.peak_key))),
            static_cast<std::uint8_t>(stretch.length),
            static_cast<std::uint8_t>(stretch.peak_offset),
            static_cast<std::uint8_t>(stretch.opening_offset),
            static_cast<std::uint8_t>(stretch.is_whole_run),
            static_cast<i64>(stretch.sum.integer),
            static_cast<i64>(stretch.sum_from_opening.integer)};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Stretch unpacked(SampleType type, u64 stride) const {
    const auto number_of = [&](i64 bits) { return is_float(type) ? number(static_cast<u64>(bits)) : number(bits); };
    const bool has_sign = type == SampleType::int8 || type == SampleType::int16 || type == SampleType::int32;
    const u64 peak_key = is_float(type) ? to_key(std::bit_cast<float>(peak_bits))
                         : has_sign     ? to_key(static_cast<std::int32_t>(peak_bits))
                                        : to_key(peak_bits);
    return {number_of(sum),
            number_of(sum_from_opening),
            peak_element - (peak_offset * stride),
            peak_key,
            length,
            peak_offset,
            opening_offset,
            is_whole_run};
  }

 private:
  template <class T>
  using Widened = std::conditional_t<std::is_floating_point_v<T>, float, u32>;
};

}  // namespace sluice
