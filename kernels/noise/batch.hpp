// A few samples of one series, which are read together.
#pragma once

#include <array>
#include <limits>
#include <utility>

#include "sluice/kernels/portable.hpp"

namespace sluice {

inline constexpr u32 kBatchRows = 8;

template <class T>
using Batch = std::array<T, kBatchRows>;

// What stands for a sample that is not there. Nothing may count it.
template <class Value>
SLUICE_HOST_DEVICE constexpr Value blank_sample() {
  if constexpr (std::is_floating_point_v<Value>) {
    return std::numeric_limits<Value>::quiet_NaN();
  } else {
    return -(Value{1} << ((8 * sizeof(Value)) - 2));
  }
}

// Calls `visit` with each index under Count, as a constant.
template <size_t Count, class Visit>
SLUICE_HOST_DEVICE void unrolled(const Visit& visit) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    (visit(std::integral_constant<u32, Index>{}), ...);
  }(std::make_index_sequence<Count>{});
}

}  // namespace sluice
