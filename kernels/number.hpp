#pragma once

#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Any sample, or any sum of samples, without loss. Whoever holds one knows which member is in use.
union Number {
  i128 integer;
  double real;
};

template <class T>
SLUICE_HOST_DEVICE Number number(T value) {
  Number result{};
  if constexpr (std::is_floating_point_v<T>) {
    result.real = value;
  } else {
    result.integer = static_cast<i128>(+value);
  }
  return result;
}

}  // namespace sluice
