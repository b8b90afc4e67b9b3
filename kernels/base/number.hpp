// The value of a candidate's field, integer or real.
#pragma once

#include <bit>
#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Any sample, or any sum of samples, without loss. Whoever holds one knows which member is in use.
// Hot code moves either kind as `integer`: a copy of the whole would stall on the two stores that made it.
union Number {
  i128 integer;
  double real;
};

template <class T>
SLUICE_HOST_DEVICE Number number(T value) {
  Number result{};
  if constexpr (std::is_floating_point_v<T>) {
    // The same as setting `real`, but it stays in registers.
    result.integer = std::bit_cast<u64>(static_cast<double>(value));
  } else {
    result.integer = static_cast<i128>(+value);
  }
  return result;
}

}  // namespace sluice
