#include "sluice/kernels/peaks/peak_places.hpp"

#include <algorithm>
#include <span>

#include "sluice/kernels/peaks/peak_shape.hpp"
#include "sluice/kernels/select/find_passing.hpp"

namespace sluice {

u64 find_peak_places(SampleType type, const std::byte* samples, u64 length, Level height, u64* places) {
  if (!height.reachable) return 0;
  return visit_sample_type(type, [=]<class T>(T) {
    const auto* series = reinterpret_cast<const T*>(samples);
    PassingList list;
    u64 found = 0;
    for (u64 first = 1; first + 1 < length; first += PassingList::kMostElements) {
      list_passing({type, samples, first, std::min(first + PassingList::kMostElements, length - 1)}, {height},
                   {.neighbour = 1, .series_elements = length}, list);
      for (const u64 offset : std::span(list.offsets).first(list.count)) {
        const u64 rise = first + offset;
        const T top = series[rise];
        if (!(series[rise - 1] < top)) continue;
        if (series[rise + 1] < top) [[likely]] {
          places[found++] = rise;
          continue;
        }
        u64 after = rise + 1;
        while (after + 1 < length && series[after] == top) ++after;
        if (series[after] < top) places[found++] = (rise + after - 1) / 2;
      }
    }
    return found;
  });
}

u64 screen_peak_places(SampleType type, const std::byte* samples, u64 length, const PeakScreen& screen,
                       std::span<u64> places) {
  constexpr u64 kLongestLook = 128;  // so that the time stays linear
  if (!screen.is_flat && !screen.threshold && !screen.prominence) return places.size();
  return visit_sample_type(type, [&]<class T>(T) {
    const auto fails = [&](u64 place) {
      const T* peak = reinterpret_cast<const T*>(samples) + place;
      if (screen.is_flat && peak[1] != peak[0]) return true;
      if (screen.threshold &&
          static_cast<double>(*peak) - static_cast<double>(std::max(peak[-1], peak[1])) < *screen.threshold)
        return true;
      const u64 look = std::min({screen.reach, place, length - 1 - place, u64{kLongestLook}});
      return screen.prominence &&
             bound_prominence(peak, 1, Polarity::positive, look, look == screen.reach) < *screen.prominence;
    };
    return places.size() - std::ranges::remove_if(places, fails).size();
  });
}

}  // namespace sluice
