// A GPU thread's loads and stores down a column of samples. Neighbouring threads have neighbouring columns, so nothing
// need be aligned. The type is chosen once for a batch of rows, whose loads are then all in flight together.
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/noise/batch.hpp"

namespace sluice {

struct Division {
  u32 quotient;
  u32 remainder;
};

__device__ inline Division divide(u32 number, const Divisor& divisor) {
  const auto quotient = static_cast<u32>(divisor.quotient(number));
  return {quotient, number - (quotient * divisor.value())};
}

// Calls `visit` with a pointer to the samples. It leaves out the types that a Value cannot hold.
template <class Value, class Visit>
__device__ void visit_samples(const AnySamples& from, const Visit& visit) {
  const auto visit_if = [&]<class T>(T, SampleType type) {
    constexpr bool kIsReal = std::is_floating_point_v<Value>;
    constexpr bool kFits = std::is_floating_point_v<T> ? kIsReal && sizeof(T) <= sizeof(Value)
                                                       : sizeof(T) < sizeof(Value) || std::is_same_v<Value, double>;
    if constexpr (kFits) {
      if (from.type == type) return visit(reinterpret_cast<const T*>(from.data)), true;
    }
    return false;
  };
  if (visit_if(std::uint8_t{}, SampleType::uint8) || visit_if(std::int16_t{}, SampleType::int16) ||
      visit_if(std::uint16_t{}, SampleType::uint16) || visit_if(float{}, SampleType::float32) ||
      visit_if(std::int8_t{}, SampleType::int8) || visit_if(std::int32_t{}, SampleType::int32) ||
      visit_if(double{}, SampleType::float64) || visit_if(u32{}, SampleType::uint32) ||
      visit_if(i64{}, SampleType::int64) || visit_if(u64{}, SampleType::uint64))
    return;
  __builtin_unreachable();
}

// The samples at `first + offset_of(index)`, or blanks where `exists(index)` is false.
template <class Value, class OffsetOf, class Exists>
__device__ Batch<Value> load_batch(const AnySamples& from, u64 first, const OffsetOf& offset_of, const Exists& exists) {
  Batch<Value> values;
  visit_samples<Value>(from, [&]<class T>(const T* data) {
    Batch<decltype(+T{})> loaded;
    unrolled<kBatchRows>([&](u32 index) { loaded[index] = exists(index) ? +(data + first)[offset_of(index)] : 0; });
    values = cast_lanes<Value>(loaded);
  });
  unrolled<kBatchRows>([&](u32 index) { values[index] = exists(index) ? values[index] : blank_sample<Value>(); });
  return values;
}

// The first rows of a column, of which it has at least one.
template <class Value>
__device__ Batch<Value> load_column(const AnySamples& from, u64 first, u64 pitch, u32 rows) {
  const auto offset_of = [&](u32 row) { return row * pitch; };
  if (rows >= kBatchRows) return load_batch<Value>(from, first, offset_of, [](u32 /*row*/) { return true; });
  return load_batch<Value>(from, first, offset_of,
                           [&](u32 row) { return row == 0 || (row < kBatchRows - 1 && row < rows); });
}

// Stores the first `count` values, or with kWhole all. Returns how many it clamped.
template <bool kWhole, class Value>
__device__ u32 store_column(const SampleWriter& to, u64 first, u64 pitch, Batch<Value> values, u32 count) {
  const auto store_as = [&]<class T>(T) {
    T* data = reinterpret_cast<T*>(to.data) + first;
    unrolled<kBatchRows>([&](u32 row) {
      if (kWhole || row < count) data[row * pitch] = static_cast<T>(values[row]);
    });
  };
  u32 clamped = 0;
  if constexpr (std::is_floating_point_v<Value>) {
    to.bytes == sizeof(float) ? store_as(float{}) : store_as(double{});
  } else {
    if (!to.has_sign || to.bytes < sizeof(Value)) {
      const auto least = to.lowest<Value>();
      const auto most = to.highest<Value>();
      unrolled<kBatchRows>([&](u32 row) {
        const Value held = std::min(std::max(values[row], least), most);
        clamped += held != values[row] && (kWhole || row < count) ? 1U : 0U;
        values[row] = held;
      });
    }
    switch (to.bytes) {
      case 1: store_as(std::uint8_t{}); break;
      case 2: store_as(std::uint16_t{}); break;
      case 4: store_as(u32{}); break;
      default: store_as(u64{});
    }
  }
  return clamped;
}

}  // namespace sluice
