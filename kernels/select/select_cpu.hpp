// The CPU's form of the kernel that select.hpp declares.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>

#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/select.hpp"

namespace sluice {

// Lists the elements from `first` on that pass, and returns their samples. Stepped ones are read into the strip.
template <class Samples, class T>
const T* screen_strip(const Samples& samples, const SearchArea& area, u64 first, const Screen& screen,
                      Narrowing narrowing, PassingList& list, T* strip) {
  const u64 count = std::min(+PassingList::kMostElements, area.end - first);
  if constexpr (std::is_pointer_v<Samples>) {
    list_passing({area.type, area.samples, first, first + count}, screen, narrowing, list);
    return samples + first;
  } else {
    samples.read(first, count, strip);
    narrowing.origin = first;
    narrowing.series_elements = std::min(narrowing.series_elements, count);
    list_passing({area.type, reinterpret_cast<const std::byte*>(strip), 0, count}, screen, narrowing, list);
    return strip;
  }
}

// The search comes by value, so that the compiler knows that no piece overwrites it.
template <class Samples, class Search>
[[gnu::flatten]] PageEnd fill_page_on_cpu(const Search search,  // NOLINT(performance-unnecessary-value-param)
                                          const Samples samples, const SearchArea& area, const Page& page, u64& nans) {
  using Piece = typename Search::Piece;
  using T = SampleOf<Samples>;
  std::array<T, PassingList::kMostElements> strip;
  auto* pieces = reinterpret_cast<Piece*>(page.pieces);
  const TypedLevel<T> level = search.screen.level.template as<T>();
  Narrowing narrowing;
  if constexpr (requires { Narrowing{search.narrowing}; }) narrowing = search.narrowing;
  PassingList list;
  Piece overflow{};
  const u64 capacity = page.capacity;
  u64 found = 0;
  for (u64 first = std::max(area.begin, page.resume_at); first < area.end; first += PassingList::kMostElements) {
    const T* screened = screen_strip(samples, area, first, search.screen, narrowing, list, strip.data());
    for (const u64 offset : std::span(list.offsets).first(list.count)) {
      const u64 element = first + offset;
      if (!level.passes(orient(screened[offset], search.screen.polarity))) {
        nans += std::isnan(screened[offset]) ? 1 : 0;
        continue;
      }
      // It is made in place: a copy would stall on the small stores that made it.
      Piece& piece = found < capacity ? pieces[found] : overflow;
      piece = {};
      if (!search.examine(samples, element, piece)) continue;
      if (found++ == capacity) return {.pieces = capacity, .resume_at = element, .more = true};
    }
  }
  return {.pieces = found};
}

// Fills a page with what `search.examine(samples, element, piece)` accepts among the screened elements.
// A vector scan skips the rest.
template <class Search>
void select_on_cpu(const Search& search, const SearchArea& area, const Page& page) {
  u64 nans = 0;
  visit_searched_samples<Search>(
      area, [&](const auto& samples) { *page.end = fill_page_on_cpu(search, samples, area, page, nans); });
  if (nans != 0 && area.nans != nullptr) std::atomic_ref(*area.nans) += nans;
}

}  // namespace sluice
