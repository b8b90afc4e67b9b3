// The types that samples may have, and the step from such a type to a template.
#pragma once

#include <array>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "sluice/kernels/portable.hpp"

namespace sluice {

enum class SampleType : std::uint8_t { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32, float64 };

inline constexpr std::array<std::string_view, 10> kSampleTypeNames{"int8",   "uint8", "int16",  "uint16",  "int32",
                                                                   "uint32", "int64", "uint64", "float32", "float64"};

// Calls `visitor` with a zero of the C++ type that `type` names.
template <class Visitor>
constexpr decltype(auto) visit_sample_type(SampleType type, const Visitor& visitor) {
  switch (type) {
    case SampleType::int8: return visitor(std::int8_t{});
    case SampleType::uint8: return visitor(std::uint8_t{});
    case SampleType::int16: return visitor(std::int16_t{});
    case SampleType::uint16: return visitor(std::uint16_t{});
    case SampleType::int32: return visitor(std::int32_t{});
    case SampleType::uint32: return visitor(std::uint32_t{});
    case SampleType::int64: return visitor(std::int64_t{});
    case SampleType::uint64: return visitor(std::uint64_t{});
    case SampleType::float32: return visitor(float{});
    case SampleType::float64: return visitor(double{});
  }
  throw std::logic_error("not a sample type");
}

constexpr std::string_view name_of(SampleType type) {
  return kSampleTypeNames.at(static_cast<size_t>(type));
}

constexpr u64 size_of(SampleType type) {
  return visit_sample_type(type, []<class T>(T) { return u64{sizeof(T)}; });
}

constexpr bool is_float(SampleType type) {
  return type == SampleType::float32 || type == SampleType::float64;
}

constexpr bool is_signed(SampleType type) {
  return visit_sample_type(type, []<class T>(T) { return std::is_signed_v<T>; });
}

}  // namespace sluice
