// How a kernel writes its output: reals as either float type, and integers as any integer type, clamped to it.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/vectors.hpp"

namespace sluice {

struct SampleWriter {
  SampleType type{};
  std::byte* data = nullptr;
  u64* clamped = nullptr;  // a tally; null if the type holds every value, which spares the test
  u32 bytes = 0;           // of a sample
  bool has_sign = false;

  SampleWriter() = default;
  SampleWriter(SampleType sample_type, std::byte* samples, u64* tally = nullptr)
      : type(sample_type),
        data(samples),
        clamped(tally),
        bytes(static_cast<u32>(size_of(sample_type))),
        has_sign(is_signed(sample_type)) {}

  // Whether it holds Values just as they are.
  template <class Value>
  [[nodiscard]] bool holds() const {
    return visit_sample_type(type, []<class T>(T) { return std::is_same_v<T, Value>; });
  }

  // The greatest and the least signed Value that the type holds.
  template <class Value>
  [[nodiscard]] SLUICE_HOST_DEVICE Value highest() const {
    constexpr u32 kValueBits = (8 * sizeof(Value)) - 1;
    constexpr auto kGreatest = static_cast<Value>((u128{1} << kValueBits) - 1);
    const u32 bits = (8 * bytes) - (has_sign ? 1 : 0);
    return bits >= kValueBits ? kGreatest : kGreatest >> (kValueBits - bits);
  }
  template <class Value>
  [[nodiscard]] SLUICE_HOST_DEVICE Value lowest() const {
    return has_sign ? -highest<Value>() - 1 : 0;
  }

  // For the GPU. It stores the first `count` lanes, and returns how many it clamped, for the caller to tally.
  template <class Value, size_t Lanes>
  SLUICE_HOST_DEVICE u32 store(const std::array<Value, Lanes>& values, u64 first, u32 count = Lanes) const {
    return convert(values, count, [&](const auto& samples, auto* to) { store_vector(samples, to + first, count); });
  }

  // The same, with the lanes `spacing` samples apart. Where neighbouring threads adjoin, alignment does not matter.
  template <class Value, size_t Lanes>
  SLUICE_HOST_DEVICE u32 store_spaced(const std::array<Value, Lanes>& values, u64 first, u64 spacing, u32 count) const {
    return convert(values, count, [&](const auto& samples, auto* to) {
      to += first;
      for (u32 lane = 0; lane < Lanes; ++lane, to += spacing) {
        if (lane < count) *to = samples[lane];
      }
    });
  }

  // For the CPU, in its widest vectors. It tallies what it clamps.
  template <class Value>
  void write(u64 first, u64 count, const Value* values) const;

 private:
  template <class Value, size_t Lanes>
  SLUICE_HOST_DEVICE u32 clamp(std::array<Value, Lanes>& values, u32 count) const {
    const auto least = lowest<Value>();
    const auto most = highest<Value>();
    u32 changed = 0;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Value raised = values[lane] < least ? least : values[lane];
      const Value held = raised > most ? most : raised;
      changed += held != values[lane] && lane < count ? 1U : 0U;
      values[lane] = held;
    }
    return changed;
  }

  template <class Value, size_t Lanes, class Put>
  SLUICE_HOST_DEVICE u32 convert(std::array<Value, Lanes> values, u32 count, const Put& put) const {
    const auto put_as = [&]<class T>(T) { put(cast_lanes<T>(values), reinterpret_cast<T*>(data)); };
    if constexpr (std::is_floating_point_v<Value>) {
      bytes == sizeof(float) ? put_as(float{}) : put_as(double{});
      return 0;
    } else {
      const u32 changed = clamped == nullptr || (has_sign && bytes >= sizeof(Value)) ? 0 : clamp(values, count);
      switch (bytes) {
        case 1: put_as(std::uint8_t{}); break;
        case 2: put_as(std::uint16_t{}); break;
        case 4: put_as(u32{}); break;
        default: put_as(u64{});
      }
      return changed;
    }
  }
};

}  // namespace sluice
