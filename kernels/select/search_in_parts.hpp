// Shares one CPU search among threads, and keeps its pieces in order.
#pragma once

#include <array>
#include <cstring>

#include "sluice/kernels/device/frame_parts.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Runs `search(area, page)`, a CPU kernel whose pages resume at an element, on parts of the area at once. Each part
// fills a slice of the page, and their pieces are then closed up in order. From where a slice first overflowed,
// one thread goes on with the rest of the page.
template <class Piece, class Search>
void search_in_parts(Crew& crew, u64 parts, const SearchArea& area, const Page& page, const Search& search) {
  if (parts <= 1 || page.resume_at != 0) return search(area, page);
  struct Result {
    PageEnd end;
    u64 nans = 0;
  };
  std::array<Result, kMostFrameParts> results;
  const u64 room = page.capacity / parts;
  const auto place = [&](u64 piece) { return page.pieces + (piece * sizeof(Piece)); };
  std::atomic<u64> overflowed = parts;  // any part that did; those after it would be wasted
  crew.for_each(parts, [&](u64 part) {
    if (part > overflowed) return;
    const Slice slice = Slice::of(area.end - area.begin, part, parts);
    Result& result = results[part];
    search(
        SearchArea{area.type, area.samples, area.begin + slice.begin, area.begin + slice.end, &result.nans, area.steps},
        Page{place(part * room), room, &result.end});
    if (result.end.more) overflowed = part;
  });

  PageEnd whole;
  for (u64 part = 0; part < parts && !whole.more; ++part) {
    const auto& [end, nans] = results[part];
    std::memmove(place(whole.pieces), place(part * room), end.pieces * sizeof(Piece));
    whole = {whole.pieces + end.pieces, end.resume_at, end.more};
    if (nans != 0 && area.nans != nullptr) std::atomic_ref(*area.nans) += nans;
  }
  *page.end = {};
  if (whole.more) search(area, Page{place(whole.pieces), page.capacity - whole.pieces, page.end, whole.resume_at});
  page.end->pieces += whole.pieces;
}

}  // namespace sluice
