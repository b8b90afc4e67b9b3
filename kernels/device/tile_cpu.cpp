// The CPU's loops for reading, stepping and writing strips. They are compiled here alone, and serve every kernel.
#include <algorithm>
#include <cstring>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/device/tile.hpp"

namespace sluice {
namespace {

template <class To>
[[gnu::noinline]] void convert_strip(SampleType type, const std::byte* data, u64 count, To* to) {
  visit_sample_type(type, [&]<class T>(T) {
    constexpr bool kSameKind = std::is_floating_point_v<T> == std::is_floating_point_v<To>;
    // The steps leave narrow integers as int32.
    constexpr bool kMayOccur =
        sizeof(T) <= sizeof(To) ? std::is_integral_v<T> || kSameKind : std::is_same_v<T, std::int32_t>;
    if constexpr (kSameKind && sizeof(T) == sizeof(To)) {
      std::memcpy(to, data, count * sizeof(To));
    } else if constexpr (kMayOccur) {
      with_widest_simd([from = reinterpret_cast<const T*>(data), count, to] {
        SLUICE_INDEPENDENT_LANES
        for (u64 index = 0; index < count; ++index) to[index] = static_cast<To>(+from[index]);
      });
    } else {
      throw std::logic_error("a kernel reads samples as a type that cannot hold them");
    }
  });
}

// Integers of one size are converted alike, whatever their sign.
template <class Value>
void convert_to(SampleType type, const std::byte* data, u64 count, Value* to) {
  if constexpr (std::is_unsigned_v<Value>) {
    convert_strip(type, data, count, reinterpret_cast<std::make_signed_t<Value>*>(to));
  } else {
    convert_strip(type, data, count, to);
  }
}

// A strip on its way through the steps.
struct SteppedStrip {
  SampleType type;
  const std::byte* data;
  u64 first;
  u64 count;

  // It takes the steps on T, in `to` if that is of the same type.
  template <class T, class Value>
  void take(const SampleSteps& steps, SampleType stepped_type, T* spare, Value* to) {
    if (!steps.any_on(kValueTypeOf<T>)) return;
    if constexpr (std::is_same_v<T, Value>) spare = to;
    convert_strip(type, data, count, spare);
    for (u32 index = 0; index < steps.count; ++index) {
      if (steps.list[index].type == kValueTypeOf<T>) steps.list[index].apply(spare, first, count);
    }
    type = stepped_type;
    data = reinterpret_cast<const std::byte*>(spare);
  }
};

template <class T, class Value>
void write_as(const SampleWriter& writer, u64 first, u64 count, const Value* values) {
  T* to = reinterpret_cast<T*>(writer.data) + first;
  if (std::is_floating_point_v<Value> || writer.clamped == nullptr) {
    with_widest_simd([=] {
      SLUICE_INDEPENDENT_LANES
      for (u64 index = 0; index < count; ++index) to[index] = static_cast<T>(values[index]);
    });
  } else if constexpr (!std::is_floating_point_v<Value>) {
    with_widest_simd([=, least = writer.lowest<Value>(), most = writer.highest<Value>(), clamped = writer.clamped] {
      u32 changed = 0;
      SLUICE_INDEPENDENT_LANES
      for (u64 index = 0; index < count; ++index) {
        const Value value = values[index];
        const Value raised = value < least ? least : value;
        const Value held = raised > most ? most : raised;
        changed += held != value ? 1U : 0U;
        to[index] = static_cast<T>(held);
      }
      tally(clamped, changed);
    });
  }
}

}  // namespace

template <class Value>
void SampleStep::apply(Value* values, u64 first, u64 count) const {
  with_widest_simd([this, values, first, count] {
    for (u64 done = 0; done < count; done += kLevelsRepeated) {
      const u64 run = std::min<u64>(count - done, kLevelsRepeated);
      visit_from<Value>(first + done, [run, strip = values + done](const auto* met, const auto& compute) {
        SLUICE_INDEPENDENT_LANES
        for (u64 index = 0; index < run; ++index) strip[index] = compute(strip[index], met[index]);
      });
    }
  });
}

template <class Value>
void SampleReader::read(u64 first, u64 count, Value* to) const {
  const u64 bytes = size_of(stored());
  if (steps.count == 0) return convert_to(stored(), data + (first * bytes), count, to);
  alignas(64) std::array<std::int32_t, kStripSamples> integers;
  alignas(64) std::array<float, kStripSamples> floats;
  for (u64 done = 0; done < count; done += kStripSamples) {
    SteppedStrip strip{stored(), data + ((first + done) * bytes), origin + first + done,
                       std::min(count - done, kStripSamples)};
    strip.take(steps, SampleType::int32, integers.data(), to + done);
    strip.take(steps, SampleType::float32, floats.data(), to + done);
    if constexpr (std::is_same_v<Value, double>) strip.take(steps, SampleType::float64, to + done, to + done);
    if (strip.data != reinterpret_cast<const std::byte*>(to + done))
      convert_to(strip.type, strip.data, strip.count, to + done);
  }
}

template <class Value>
void SampleWriter::write(u64 first, u64 count, const Value* values) const {
  if (holds<Value>()) {
    std::memcpy(data + (first * bytes), values, count * bytes);
  } else if constexpr (std::is_floating_point_v<Value>) {
    write_as<std::conditional_t<std::is_same_v<Value, float>, double, float>>(*this, first, count, values);
  } else {
    switch (bytes) {
      case 1: return write_as<std::uint8_t>(*this, first, count, values);
      case 2: return write_as<std::uint16_t>(*this, first, count, values);
      case 4: return write_as<u32>(*this, first, count, values);
      default: return write_as<u64>(*this, first, count, values);
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): its argument is a type
#define SLUICE_STRIPS_OF(Value)                             \
  template void SampleReader::read(u64, u64, Value*) const; \
  template void SampleStep::apply(Value*, u64, u64) const;  \
  template void SampleWriter::write(u64, u64, const Value*) const;
// NOLINTEND(bugprone-macro-parentheses)

SLUICE_STRIPS_OF(std::int32_t)
SLUICE_STRIPS_OF(i64)
SLUICE_STRIPS_OF(i128)
SLUICE_STRIPS_OF(float)
SLUICE_STRIPS_OF(double)

template void SampleReader::read(u64, u64, std::int8_t*) const;
template void SampleReader::read(u64, u64, std::uint8_t*) const;
template void SampleReader::read(u64, u64, std::int16_t*) const;
template void SampleReader::read(u64, u64, std::uint16_t*) const;
template void SampleReader::read(u64, u64, u32*) const;
template void SampleReader::read(u64, u64, u64*) const;

}  // namespace sluice
