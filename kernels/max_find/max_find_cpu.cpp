#include <cmath>
#include <limits>

#include "sluice/kernels/base/best_of.hpp"
#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/max_find/max_find.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"

namespace sluice {
namespace {

Level stricter(Level a, Level b) {
  return !a.reachable || (b.reachable && a.least_key > b.least_key) ? a : b;
}

template <class T>
class MaxFinder {
 public:
  MaxFinder(const MaxSearch& search, const SearchArea& area)
      : search_(search),
        area_(area),
        samples_(reinterpret_cast<const T*>(area.samples)),
        ready_end_(area.steps == nullptr && search.polarity == Polarity::positive ? area.end : 0) {}

  PageEnd fill(const Page& page) {
    auto* pieces = reinterpret_cast<LocatedSample*>(page.pieces);
    u64 found = 0;
    u64 group_end = 0;
    for (u64 at = std::max(area_.begin, page.resume_at);; at = group_end) {
      at = next_passing(at, area_.end, search_.level);
      if (at == area_.end) return {.pieces = found};
      const bool follows = group_end != 0 && at - group_end < search_.group_size;
      group_end = follows ? group_end + search_.group_size : search_.group_begin(search_.group_of(at) + 1);
      group_end = std::min(group_end, area_.end);
      if (found + std::min(search_.count, group_end - at) > page.capacity)
        return {.pieces = found, .resume_at = at, .more = true};
      found += search_.count == 1 && group_end - at < kLeastScanned ? find_winner(at, group_end, pieces[found])
                                                                    : find_winners(at, group_end, pieces + found);
    }
  }

  [[nodiscard]] u64 nans() const { return nans_; }

 private:
  static constexpr u64 kLeastScanned = 128;
  static constexpr u64 kLanes = 128 / sizeof(T);
  static constexpr u64 kMostColumns = 4096;
  static constexpr u64 kCachedElements = (u64{256} << 10U) / sizeof(T);

  static Level level_over(u64 key) {
    const T value = from_key<T>(key);
    if constexpr (std::is_floating_point_v<T>) {
      constexpr T kInfinity = std::numeric_limits<T>::infinity();
      return {to_key(std::nextafter(value, kInfinity)), value < kInfinity};
    } else {
      return value < std::numeric_limits<T>::max() ? Level{key + 1, true} : Level{key, false};
    }
  }

  // Makes `samples_` good for at least kLeastScanned elements from `at` on, and returns how far it is, up to `end`.
  // Samples that come through steps, or must be turned over, are read into a strip.
  u64 make_ready(u64 at, u64 end) {
    if (std::min(at + kLeastScanned, area_.end) > ready_end_) {
      ready_end_ = std::min(at + strip_.size(), area_.end);
      const T* from = reinterpret_cast<const T*>(area_.samples) + at;
      if constexpr (SteppedType<T>) {
        if (area_.steps != nullptr) {
          SampleReader(area_.type, area_.samples, area_.steps).read(at, ready_end_ - at, strip_.data());
          from = strip_.data();
        }
      }
      if (search_.polarity == Polarity::negative) {
        with_widest_simd([from, to = strip_.data(), count = ready_end_ - at] {
          SLUICE_INDEPENDENT_LANES
          for (u64 index = 0; index < count; ++index) to[index] = orient(from[index], Polarity::negative);
        });
      }
      samples_ = strip_.data() - at;
    }
    return std::min(ready_end_, end);
  }

  u64 next_passing(u64 at, u64 end, Level level) {
    if (!level.reachable && !std::is_floating_point_v<T>) return end;
    const TypedLevel<T> typed = level.as<T>();
    while (at < end) {
      const u64 stop = make_ready(at, end);
      if (!typed.passes(samples_[at]))
        at = find_passing({area_.type, reinterpret_cast<const std::byte*>(samples_), at, stop}, {level});
      if (at == stop) continue;
      if (typed.passes(samples_[at])) break;
      nans_ += std::isnan(samples_[at++]) ? 1 : 0;
    }
    return at;
  }

  // A level that `count` samples of this stretch reach. Seen as rows, it has that many columns whose maxima do.
  [[nodiscard]] Level floor_of(u64 begin, u64 end) const {
    const u64 columns = ceil_to(2 * search_.count, kLanes);
    if (columns > kMostColumns || end - begin < 4 * columns) return search_.level;
    std::array<T, kMostColumns> maxima;
    constexpr T kLowest =
        std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::min();
    T floor = kLowest;
    with_widest_simd([&, samples = samples_, count = search_.count] {
      std::fill_n(maxima.begin(), columns, kLowest);
      for (u64 at = begin, column = 0; at + kLanes <= end; at += kLanes) {
        prefetch(samples + at, 4096, sizeof(T) * kLanes);
        SLUICE_INDEPENDENT_LANES
        for (u64 lane = 0; lane < kLanes; ++lane)
          maxima[column + lane] =
              samples[at + lane] > maxima[column + lane] ? samples[at + lane] : maxima[column + lane];
        column = column + kLanes == columns ? 0 : column + kLanes;
      }
      if (count > 1) return;
      T greatest = kLowest;
      for (u64 lane = 0; lane < kLanes; ++lane) greatest = maxima[lane] > greatest ? maxima[lane] : greatest;
      floor = greatest;
    });
    if (search_.count == 1) return {to_key(floor), true};
    std::nth_element(maxima.data(), &maxima[columns - search_.count], maxima.data() + columns);
    return {to_key(maxima[columns - search_.count]), true};
  }

  // In these two, the group's first element is known to pass.
  u64 find_winner(u64 begin, u64 end, LocatedSample& winner) {
    make_ready(begin, end);
    T best = samples_[begin];
    u64 nans = 0;
    for (u64 at = begin + 1; at < end; ++at) {
      best = samples_[at] > best ? samples_[at] : best;
      nans += std::isnan(samples_[at]) ? 1 : 0;
    }
    nans_ += nans;
    winner = {to_key(best), static_cast<u64>(std::find(samples_ + begin, samples_ + end, best) - samples_)};
    return 1;
  }

  // The level rises to the worst winner so far, so the vector scan skips ever more of the group. On a rising slope
  // that alone would skip nothing, so it also rises to the floor of each stretch that it stops in.
  u64 find_winners(u64 begin, u64 end, LocatedSample* winners) {
    Level level = search_.level;
    u64 found = 0;
    for (u64 at = begin, floored_end = begin; at < end; at = next_passing(at + 1, end, level)) {
      if (at >= floored_end) {
        floored_end = std::min(at + kCachedElements, make_ready(at, end));
        level = stricter(level, floor_of(at, floored_end));
      }
      found = keep_best(winners, found, search_.count, {to_key(samples_[at]), at},
                        [](const LocatedSample& a, const LocatedSample& b) { return outranks(a, b); });
      if (found == search_.count) level = stricter(level, level_over(winners[0].key));
    }
    return found;
  }

  const MaxSearch& search_;
  const SearchArea& area_;
  const T* samples_;
  u64 ready_end_;
  u64 nans_ = 0;
  alignas(64) std::array<T, kCachedElements / 4> strip_;
};

}  // namespace

void find_maxima_on_cpu(const MaxSearch& search, const SearchArea& area, const Page& page) {
  visit_sample_type(area.type, [&]<class T>(T) {
    MaxFinder<T> finder(search, area);
    *page.end = finder.fill(page);
    if (finder.nans() != 0 && area.nans != nullptr) std::atomic_ref(*area.nans) += finder.nans();
  });
}

}  // namespace sluice
