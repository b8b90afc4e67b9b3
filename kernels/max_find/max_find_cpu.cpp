#include <cmath>
#include <limits>

#include "sluice/kernels/base/best_of.hpp"
#include "sluice/kernels/max_find/max_find.hpp"
#include "sluice/kernels/select/find_passing.hpp"

namespace sluice {
namespace {

template <class T>
Level level_over(u64 key) {
  const T value = from_key<T>(key);
  if constexpr (std::is_floating_point_v<T>) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    return {to_key(std::nextafter(value, kInfinity)), value < kInfinity};
  } else {
    return {key + 1, value < std::numeric_limits<T>::max()};
  }
}

template <class T>
u64 next_passing(SearchArea area, Level level) {
  for (; level.reachable; ++area.begin) {
    area.begin = find_passing(area, {level});
    if (area.begin == area.end || !std::isnan(reinterpret_cast<const T*>(area.samples)[area.begin])) return area.begin;
  }
  return area.end;
}

// The level rises to the worst winner so far, so the vector scan skips ever more of the group.
// The group's first element is known to pass.
template <class T>
u64 find_winners(const MaxSearch& search, SearchArea group, LocatedSample* winners) {
  const auto* samples = reinterpret_cast<const T*>(group.samples);
  Level level = search.level;
  u64 found = 0;
  while (group.begin < group.end) {
    found = keep_best(winners, found, search.count, {to_key(samples[group.begin]), group.begin}, outranks);
    if (found == search.count) level = level_over<T>(winners[0].key);
    ++group.begin;
    group.begin = next_passing<T>(group, level);
  }
  return found;
}

}  // namespace

void find_maxima_on_cpu(const MaxSearch& search, const SearchArea& area, const Page& page) {
  auto* pieces = reinterpret_cast<LocatedSample*>(page.pieces);
  *page.end = visit_sample_type(area.type, [&]<class T>(T) {
    u64 found = 0;
    for (u64 at = std::max(area.begin, page.resume_at);;) {
      at = next_passing<T>({area.type, area.samples, at, area.end}, search.level);
      if (at == area.end) return PageEnd{.pieces = found};
      const u64 group_end = std::min(search.group_begin(search.group_of(at) + 1), area.end);
      if (found + std::min(search.count, group_end - at) > page.capacity) {
        return PageEnd{.pieces = found, .resume_at = at, .more = true};
      }
      found += find_winners<T>(search, {area.type, area.samples, at, group_end}, pieces + found);
      at = group_end;
    }
  });
}

}  // namespace sluice
