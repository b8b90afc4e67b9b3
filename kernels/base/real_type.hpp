// Chooses the float type in which samples are computed with.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice {

// The float type that holds such samples without rounding or underflow, 64-bit integers apart.
constexpr SampleType real_type_for(SampleType type) {
  return type == SampleType::float32 || size_of(type) <= 2 ? SampleType::float32 : SampleType::float64;
}

template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, float> || sizeof(T) <= 2, float, double>;

}  // namespace sluice
