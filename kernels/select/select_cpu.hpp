// The CPU's form of the kernel that select.hpp declares.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>

#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/select.hpp"

namespace sluice {

// The search comes by value, so that the compiler knows that no piece overwrites it.
template <class T, class Search>
[[gnu::flatten]] PageEnd fill_page_on_cpu(const Search search,  // NOLINT(performance-unnecessary-value-param)
                                          const SearchArea& area, const Page& page, u64& nans) {
  using Piece = typename Search::Piece;
  const auto* samples = reinterpret_cast<const T*>(area.samples);
  auto* pieces = reinterpret_cast<Piece*>(page.pieces);
  const TypedLevel<T> level = search.screen.level.template as<T>();
  Narrowing narrowing;
  if constexpr (requires { Narrowing{search.narrowing}; }) narrowing = search.narrowing;
  PassingList list;
  Piece overflow{};
  const u64 capacity = page.capacity;
  u64 found = 0;
  for (u64 first = std::max(area.begin, page.resume_at); first < area.end; first += PassingList::kMostElements) {
    list_passing({area.type, area.samples, first, std::min(first + PassingList::kMostElements, area.end)},
                 search.screen, narrowing, list);
    for (const u64 offset : std::span(list.offsets).first(list.count)) {
      const u64 element = first + offset;
      if (!level.passes(orient(samples[element], search.screen.polarity))) {
        nans += std::isnan(samples[element]) ? 1 : 0;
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
  visit_searched_type<Search>(area.type,
                              [&]<class T>(T) { *page.end = fill_page_on_cpu<T>(search, area, page, nans); });
  if (nans != 0 && area.nans != nullptr) std::atomic_ref(*area.nans) += nans;
}

}  // namespace sluice
