// How a kernel whose lanes are not neighbours, as down a column, reads through the steps that are fused into it.
//
// It loads the stored samples in its own way, with all loads in flight together, and then takes the steps on the lanes.
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/device/sample_reader.hpp"

namespace sluice {

struct LaneReader : SampleReader {
  using SampleReader::SampleReader;
  LaneReader(const SampleReader& reader) : SampleReader(reader) {}               // NOLINT(*-explicit-*)
  LaneReader(const AnySamples& plain) : SampleReader(plain.type, plain.data) {}  // NOLINT(*-explicit-*)

  // Whether it can take the steps between these types. A float then holds every value on the way, exactly.
  static bool takes_steps(SampleType stored, SampleType stepped) {
    return (size_of(stored) <= 2 || stored == SampleType::float32) && size_of(stepped) <= 4;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool has_steps() const { return steps.count != 0; }
  [[nodiscard]] SLUICE_HOST_DEVICE AnySamples before_steps() const { return {stored(), data}; }

  // The lanes hold the stored samples at `first + offset_of(lane)`.
  template <class Value, size_t Lanes, class OffsetOf>
  SLUICE_HOST_DEVICE void take_steps(std::array<Value, Lanes>& values, u64 first, const OffsetOf& offset_of) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (u32 index = 0; index < steps.count; ++index) {
      const SampleStep& step = steps.list[index];
      PerLane<u32, Lanes> phases{};
      if (step.period.value() != 1) {
        for (u32 lane = 0; lane < Lanes; ++lane) phases[lane] = step.period.remainder(origin + first + offset_of(lane));
      }
      const auto take_as = [&]<class T>(T) {
        step.visit_from<T>(0, [&](const auto* levels, const auto& compute) {
          for (u32 lane = 0; lane < Lanes; ++lane)
            values[lane] = static_cast<Value>(compute(static_cast<T>(values[lane]), levels[phases[lane]]));
        });
      };
      step.type == ValueType::int32 ? take_as(std::int32_t{}) : take_as(float{});
    }
  }

  template <class Real, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> load_run(u64 first) const {
    return has_steps() ? cast_lanes<Real>(load<float, Lanes>(first)) : before_steps().load<Real, Lanes>(first);
  }

  template <class Real, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> load_spaced(u64 first, u64 spacing) const {
    PerLane<Real, Lanes> values = before_steps().load_spaced<Real, Lanes>(first, spacing);
    take_steps(values, first, [spacing](u32 lane) { return lane * spacing; });
    return values;
  }

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(u64 element) const {
    return load_spaced<Real, 1>(element, 1)[0];
  }
};

}  // namespace sluice
