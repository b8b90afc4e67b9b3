// How a kernel reads its input: samples of any type, widened, and put through the steps of the stages fused into it.
//
// The choices of type and step are made once for a vector on the GPU, and once for a strip on the CPU, so one instance
// of a kernel serves them all. A `Value` must hold the samples' type, but any integer may be read as a double, and one
// of up to 32 bits as a float.
#pragma once

#include "sluice/kernels/device/sample_steps.hpp"

namespace sluice {

struct SampleReader {
  SampleType type{};  // after the steps
  const std::byte* data = nullptr;
  u64 origin = 0;  // the samples between the start of a frame and `data`
  SampleSteps steps;

  SampleReader() = default;
  SampleReader(SampleType sample_type, const std::byte* samples, const SampleSteps* fused = nullptr)
      : type(sample_type), data(samples), steps(fused != nullptr ? *fused : SampleSteps{sample_type}) {}

  // If it has 8 or 16 bits, no integer that the steps give is larger in size than 2^17.
  [[nodiscard]] SLUICE_HOST_DEVICE SampleType stored() const { return steps.stored; }

  [[nodiscard]] SampleReader after(u64 samples) const {
    SampleReader later = *this;
    later.data += samples * size_of(stored());
    later.origin += samples;
    return later;
  }

  // For the GPU, where it is inlined. Only the first `count` samples need exist; the other lanes may hold anything.
  template <class Value, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Value, Lanes> load(u64 first, u32 count = Lanes) const {
    PerLane<Value, Lanes> values{};
    PerLane<float, Lanes> floats{};
    bool in_floats = false;
    if (stored() <= SampleType::int32) {
      auto integers = fetch_narrow<sizeof(Value), Lanes>(first, count);
      steps.apply(integers, origin + first);
      in_floats = std::is_same_v<Value, float> || (std::is_same_v<Value, double> && steps.any_on(ValueType::float32));
      if (in_floats) floats = cast_lanes<float>(integers);
      if (!in_floats) values = cast_lanes<Value>(integers);
    } else if (std::is_floating_point_v<Value> && stored() == SampleType::float32) {
      floats = fetch<float, float, Lanes>(first, count);
      in_floats = true;
    } else {
      values = fetch_wide<Value, Lanes>(first, count);
    }
    if constexpr (std::is_floating_point_v<Value>) {
      if (in_floats) {
        steps.apply(floats, origin + first);
        values = cast_lanes<Value>(floats);
      }
    }
    if constexpr (std::is_same_v<Value, double>) steps.apply(values, origin + first);
    return values;
  }

  // For the CPU, in its widest vectors. A strip should fit in the first-level cache.
  template <class Value>
  void read(u64 first, u64 count, Value* to) const;

  // The samples where they lie, if they are Values already. Otherwise it reads them into `spare`.
  template <class Value>
  [[nodiscard]] const Value* view(u64 first, u64 count, Value* spare) const {
    if (steps.count == 0 && visit_sample_type(stored(), []<class T>(T) { return std::is_same_v<T, Value>; }))
      return reinterpret_cast<const Value*>(data) + first;
    read(first, count, spare);
    return spare;
  }

 private:
  template <class T, class Value, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Value, Lanes> fetch(u64 first, u32 count) const {
    return cast_lanes<Value>(load_vector<Lanes>(reinterpret_cast<const T*>(data) + first, count));
  }

  template <size_t MostBytes, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<std::int32_t, Lanes> fetch_narrow(u64 first, u32 count) const {
    using Wide = std::int32_t;
    if (MostBytes >= 4 && stored() == SampleType::int32) return fetch<Wide, Wide, Lanes>(first, count);
    if (MostBytes >= 2 && stored() == SampleType::uint16) return fetch<std::uint16_t, Wide, Lanes>(first, count);
    if (MostBytes >= 2 && stored() == SampleType::int16) return fetch<std::int16_t, Wide, Lanes>(first, count);
    if (stored() == SampleType::uint8) return fetch<std::uint8_t, Wide, Lanes>(first, count);
    return fetch<std::int8_t, Wide, Lanes>(first, count);
  }

  template <class Value, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Value, Lanes> fetch_wide(u64 first, u32 count) const {
    if constexpr (std::is_same_v<Value, double>) {
      if (stored() == SampleType::float64) return fetch<double, Value, Lanes>(first, count);
    }
    if constexpr (sizeof(Value) >= 8) {
      if (stored() == SampleType::int64) return fetch<i64, Value, Lanes>(first, count);
      if (stored() == SampleType::uint64) return fetch<u64, Value, Lanes>(first, count);
    }
    return sizeof(Value) >= 4 ? fetch<u32, Value, Lanes>(first, count) : PerLane<Value, Lanes>{};
  }
};

}  // namespace sluice
