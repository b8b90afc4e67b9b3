// Filters compute in a type `Value` in which nothing can overflow, and clamp only as they store the result.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

enum class Arithmetic : std::uint8_t { int32, int64, int128, real };

// For integer results of this many bits, the sign included.
constexpr Arithmetic arithmetic_for(u64 bits) {
  if (bits <= 32) return Arithmetic::int32;
  return bits <= 64 ? Arithmetic::int64 : Arithmetic::int128;
}

// Calls `visitor` with a zero of its type.
template <class Visitor>
decltype(auto) visit_arithmetic(Arithmetic arithmetic, const Visitor& visitor) {
  switch (arithmetic) {
    case Arithmetic::int32: return visitor(std::int32_t{});
    case Arithmetic::int64: return visitor(i64{});
    case Arithmetic::int128: return visitor(i128{});
    default: return visitor(double{});
  }
}

template <class Value>
inline constexpr bool kIsReal = std::is_same_v<Value, double>;

// A Value is under `level`, or equal to it, just if it is so to the result. Integers stop well beyond any sample.
template <class Value>
Value round_down(long double level) {
  if constexpr (kIsReal<Value>) {
    const auto nearest = static_cast<double>(level);
    return nearest > level ? std::nextafter(nearest, -std::numeric_limits<double>::infinity()) : nearest;
  } else {
    const long double limit = std::ldexp(1.0L, (8 * static_cast<int>(sizeof(Value))) - 2);
    return static_cast<Value>(std::clamp(std::floor(level), -limit, limit));
  }
}

template <class Value, class T, class Reader>
SLUICE_HOST_DEVICE void read_as([[maybe_unused]] const std::byte* data, [[maybe_unused]] const Reader& reader) {
  if constexpr (kIsReal<Value> || (std::is_integral_v<T> && sizeof(T) < sizeof(Value)))
    reader(reinterpret_cast<const T*>(data));
}

// Calls `reader` with a pointer of the samples' own type, so that its loops hold no choice of type.
// An integer Value must be wider than they are.
template <class Value, class Reader>
SLUICE_HOST_DEVICE void read_typed(const AnySamples& samples, const Reader& reader) {
  switch (samples.type) {
    case SampleType::int8: return read_as<Value, std::int8_t>(samples.data, reader);
    case SampleType::uint8: return read_as<Value, std::uint8_t>(samples.data, reader);
    case SampleType::int16: return read_as<Value, std::int16_t>(samples.data, reader);
    case SampleType::uint16: return read_as<Value, std::uint16_t>(samples.data, reader);
    case SampleType::int32: return read_as<Value, std::int32_t>(samples.data, reader);
    case SampleType::uint32: return read_as<Value, std::uint32_t>(samples.data, reader);
    case SampleType::int64: return read_as<Value, std::int64_t>(samples.data, reader);
    case SampleType::uint64: return read_as<Value, std::uint64_t>(samples.data, reader);
    case SampleType::float32: return read_as<Value, float>(samples.data, reader);
    case SampleType::float64: return read_as<Value, double>(samples.data, reader);
  }
}

template <class Value, u32 Lanes>
SLUICE_HOST_DEVICE PerLane<Value, Lanes> load_values(const AnySamples& samples, u64 first) {
  PerLane<Value, Lanes> values{};
  read_typed<Value>(samples, [&](const auto* typed) {
    for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = static_cast<Value>(+typed[first + lane]);
  });
  return values;
}

// Stores reals as either float type, and integers as any integer type.
template <class Value>
class Results {
 public:
  Results(SampleType type, std::byte* data, u64* clamped) : data_(data), clamped_(clamped), size_(size_of(type)) {
    if constexpr (!kIsReal<Value>) {
      const u64 bits = std::min<u64>((8 * size_) - (is_signed(type) ? 1 : 0), (8 * sizeof(Value)) - 1);
      highest_ = static_cast<Value>((i128{1} << bits) - 1);
      lowest_ = is_signed(type) ? -highest_ - 1 : 0;
    }
  }

  template <size_t Lanes>
  SLUICE_HOST_DEVICE void store(std::array<Value, Lanes> values, u64 first) const {
    if constexpr (kIsReal<Value>) {
      size_ == sizeof(float) ? store_as<float>(values, first) : store_as<double>(values, first);
    } else {
      u32 clamped = 0;
      for (Value& value : values) {
        const Value raised = value < lowest_ ? lowest_ : value;
        const Value held = raised > highest_ ? highest_ : raised;
        clamped += held != value ? 1 : 0;
        value = held;
      }
      tally(clamped_, clamped);
      switch (size_) {
        case 1: return store_as<std::uint8_t>(values, first);
        case 2: return store_as<std::uint16_t>(values, first);
        case 4: return store_as<u32>(values, first);
        default: return store_as<u64>(values, first);
      }
    }
  }

 private:
  template <class T, size_t Lanes>
  SLUICE_HOST_DEVICE void store_as(const std::array<Value, Lanes>& values, u64 first) const {
    T* to = reinterpret_cast<T*>(data_) + first;
    for (size_t lane = 0; lane < Lanes; ++lane) to[lane] = static_cast<T>(values[lane]);
  }

  Value lowest_ = 0;
  Value highest_ = 0;
  std::byte* data_;
  u64* clamped_;
  u64 size_;
};

}  // namespace sluice
