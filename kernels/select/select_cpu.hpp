// The CPU's form of the kernel that select.hpp declares.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

#include "sluice/kernels/select/find_passing.hpp"

namespace sluice {

// Fills a page with what `search.examine(samples, element, piece)` accepts among the screened elements.
// A vector scan skips the rest.
template <class Search>
void select_on_cpu(const Search& search, const SearchArea& area, const Page& page) {
  using Piece = typename Search::Piece;
  u64 nans = 0;
  *page.end = visit_sample_type(area.type, [&]<class T>(T) {
    const auto* samples = reinterpret_cast<const T*>(area.samples);
    auto* pieces = reinterpret_cast<Piece*>(page.pieces);
    const TypedLevel<T> level = search.screen.level.template as<T>();
    u64 found = 0;
    for (u64 element = std::max(area.begin, page.resume_at); element < area.end; ++element) {
      if (!level.passes(orient(samples[element], search.screen.polarity))) {
        element = find_passing({area.type, area.samples, element, area.end}, search.screen);
        if (element == area.end) break;
        if (!level.passes(orient(samples[element], search.screen.polarity))) {
          nans += std::isnan(samples[element]) ? 1 : 0;
          continue;
        }
      }
      Piece piece{};
      if (!search.examine(samples, element, piece)) continue;
      if (found == page.capacity) return PageEnd{.pieces = found, .resume_at = element, .more = true};
      pieces[found++] = piece;
    }
    return PageEnd{.pieces = found};
  });
  if (nans != 0 && area.nans != nullptr) std::atomic_ref(*area.nans) += nans;
}

}  // namespace sluice
