// The types that kernels compute in, and the step from such a type to a template.
#pragma once

#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice {

enum class ValueType : std::uint8_t { int32, int64, int128, float32, float64 };

// For integers of this many bits, the sign included.
constexpr ValueType integers_of(u64 bits) {
  if (bits <= 32) return ValueType::int32;
  return bits <= 64 ? ValueType::int64 : ValueType::int128;
}

// Calls `visitor` with a zero of the C++ type that `type` names.
template <class Visitor>
decltype(auto) visit_value_type(ValueType type, const Visitor& visitor) {
  switch (type) {
    case ValueType::int32: return visitor(std::int32_t{});
    case ValueType::int64: return visitor(i64{});
    case ValueType::int128: return visitor(i128{});
    case ValueType::float32: return visitor(float{});
    default: return visitor(double{});
  }
}

template <class Value>
inline constexpr ValueType kValueTypeOf = std::is_same_v<Value, float>    ? ValueType::float32
                                          : std::is_same_v<Value, double> ? ValueType::float64
                                                                          : integers_of(8 * sizeof(Value));

}  // namespace sluice
