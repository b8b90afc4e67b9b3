// Lets a search read through the steps of the element-wise stages that are fused into it.
#pragma once

#include "sluice/kernels/device/sample_reader.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// The types that a pedestal gives. Each more would cost another instance of every search.
template <class T>
concept SteppedType = std::is_same_v<T, std::int16_t> || std::is_same_v<T, std::int32_t> || std::is_floating_point_v<T>;

inline bool is_stepped_type(SampleType type) {
  return visit_sample_type(type, []<class T>(T) { return SteppedType<T>; });
}

// The area, read through these steps unless they change nothing.
inline SearchArea through_steps(SearchArea area, const SampleSteps* steps) {
  if (steps != nullptr && (steps->count != 0 || steps->stored != area.type)) area.steps = steps;
  return area;
}

// Stands in for a pointer to samples. The screen reads them many at a time, and only the few that pass are read singly.
template <SteppedType T>
class SteppedSamples {
 public:
  explicit SteppedSamples(const SearchArea& area) : reader_(area.type, area.samples, area.steps) {}

  // Not inlined, since a search reads in many places.
  [[gnu::noinline]] SLUICE_HOST_DEVICE T operator[](u64 element) const { return load<1>(element, 1)[0]; }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<T, Lanes> load(u64 first, u32 count) const {
    return cast_lanes<T>(reader_.load<decltype(+T{}), Lanes>(first, count));
  }

  void read(u64 first, u64 count, T* to) const { reader_.read(first, count, to); }

 private:
  SampleReader reader_;
};

}  // namespace sluice
