// The sites around a centre, nearest first. Each start of that list is a *zone*.
#pragma once

#include <array>

#include "sluice/kernels/portable.hpp"

namespace sluice {

inline constexpr u32 kMostZoneAxes = 3;

struct alignas(16) GridOffset {
  std::array<std::int32_t, kMostZoneAxes> along;
};

struct Zones {
  // On a grid every site is a centre, and one list of offsets serves them all.
  const GridOffset* offsets = nullptr;
  u32 offset_count = 0;
  std::array<u32, kMostZoneAxes> shape{1, 1, 1};
  std::array<bool, kMostZoneAxes> wraps{};
  // Otherwise each centre has a list, from starts[centre] to starts[centre + 1].
  const u32* neighbours = nullptr;
  const u64* starts = nullptr;

  // Goes on while `visit(site)` is true.
  template <class Visit>
  SLUICE_HOST_DEVICE void walk(u32 centre, const Visit& visit) const {
    const std::array<u32, kMostZoneAxes> middle = position_of(centre);
    const u64 end = offsets != nullptr ? offset_count : starts[centre + 1];
    for (u64 entry = offsets != nullptr ? 0 : starts[centre]; entry < end; ++entry) {
      const u32 site = offsets != nullptr ? site_at(middle, offsets[entry]) : neighbours[entry];
      if (site != kOffGrid && !visit(site)) return;
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE std::array<u32, kMostZoneAxes> position_of(u32 site) const {
    return {site / shape[2] / shape[1], site / shape[2] % shape[1], site % shape[2]};
  }

 private:
  static constexpr u32 kOffGrid = ~u32{0};

  [[nodiscard]] SLUICE_HOST_DEVICE u32 site_at(const std::array<u32, kMostZoneAxes>& middle, GridOffset offset) const {
    u32 site = 0;
    for (u32 axis = 0; axis < kMostZoneAxes; ++axis) {
      u32 index = middle[axis] + static_cast<u32>(offset.along[axis]);
      if (index >= shape[axis]) {
        if (!wraps[axis]) return kOffGrid;
        index += offset.along[axis] < 0 ? shape[axis] : -shape[axis];
      }
      site = (site * shape[axis]) + index;
    }
    return site;
  }
};

}  // namespace sluice
