// Chooses the float type in which samples are computed with.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice {

// The float type that holds such samples without rounding or underflow, 64-bit integers apart.
constexpr SampleType real_type_for(SampleType type) {
  return type == SampleType::float32 || size_of(type) <= 2 ? SampleType::float32 : SampleType::float64;
}

// Calls `visitor` with a zero of that type.
template <class Visitor>
decltype(auto) visit_real_type(SampleType type, const Visitor& visitor) {
  return real_type_for(type) == SampleType::float32 ? visitor(float{}) : visitor(double{});
}

template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, float> || sizeof(T) <= 2, float, double>;

}  // namespace sluice
