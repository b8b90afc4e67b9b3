// Comparing samples of any type and either polarity.
//
// Kernels first *orient* a sample, so that the interesting direction is always up. What they pass on is
// its *key*, a 64-bit number in the same order, so the code that joins their results needs no templates.
#pragma once

#include <bit>
#include <type_traits>

#include "sluice/kernels/base/number.hpp"
#include "sluice/kernels/base/sample_type.hpp"

namespace sluice {

enum class Polarity : std::uint8_t { positive, negative };

// Reverses the order for negative polarity. It is its own inverse, and unlike negation it cannot overflow.
template <class T>
SLUICE_HOST_DEVICE T orient(T sample, Polarity polarity) {
  if (polarity == Polarity::positive) return sample;
  if constexpr (std::is_floating_point_v<T>) {
    return -sample;
  } else {
    return static_cast<T>(~sample);
  }
}

inline constexpr u64 kKeySignBit = u64{1} << 63U;

// A NaN has no key.
template <class T>
SLUICE_HOST_DEVICE u64 to_key(T sample) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<u64>(static_cast<double>(sample) + 0.0);  // -0 must equal +0
    return (bits & kKeySignBit) != 0 ? ~bits : bits | kKeySignBit;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<u64>(static_cast<i64>(sample)) ^ kKeySignBit;
  } else {
    return sample;
  }
}

template <class T>
SLUICE_HOST_DEVICE T from_key(u64 key) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>((key & kKeySignBit) != 0 ? key ^ kKeySignBit : ~key));
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(static_cast<i64>(key ^ kKeySignBit));
  } else {
    return static_cast<T>(key);
  }
}

// A level in a stream's own type: the least oriented sample that passes. A NaN never does.
template <class T>
struct TypedLevel {
  T least;
  bool reachable;

  [[nodiscard]] SLUICE_HOST_DEVICE bool passes(T oriented) const { return reachable && oriented >= least; }
};

struct Level {
  u64 least_key = 0;
  bool reachable = false;

  template <class T>
  [[nodiscard]] SLUICE_HOST_DEVICE TypedLevel<T> as() const {
    return {from_key<T>(least_key), reachable};
  }
};

// These compare exactly: `value` is not rounded to the sample type first.
Level level_beyond(SampleType type, long double value, Polarity polarity);
Level level_reaching(SampleType type, long double value, Polarity polarity);

// The level that everything but a NaN passes.
Level lowest_level(SampleType type);

// The level that passes whatever `a` or `b` passes.
Level looser(Level a, Level b);

// The sample, with the data's own sign, that has this key once oriented.
inline Number sample_of(SampleType type, u64 key, Polarity polarity) {
  // Adding zero turns the -0 that orienting a float zero gives back into 0.
  return visit_sample_type(type, [=]<class T>(T zero) { return number(orient(from_key<T>(key), polarity) + zero); });
}

}  // namespace sluice
