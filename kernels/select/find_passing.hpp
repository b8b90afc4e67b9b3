// Quick screens for elements that may be candidates. The functions here are the CPU's, and are vectorised.
//
// Their caller still tests what they give: it may be a NaN, or the level may be out of reach.
#pragma once

#include <array>

#include "sluice/kernels/select/page.hpp"

namespace sluice {

// The first element of the area that is not under the screen's least value, or the area's end.
u64 find_passing(const SearchArea& area, const Screen& screen);

// Further vector tests, for searches in which most samples pass the screen. NaNs pass them.
struct Narrowing {
  static constexpr u64 kWord = 64;  // elements that the CPU tests together
  static constexpr u64 kOverhang = 1024;

  // If set, element e must reach `leasts[e % period]` in place of the screen's level. These are oriented samples.
  // The period is at least kWord, and the table goes on for kOverhang more.
  const std::byte* leasts = nullptr;
  u64 period = 0;
  // The rest is for the CPU. The search reads neighbours this far after an element, so they are fetched early too.
  u64 neighbour = 0;
  // If not 0, an element must end a rise or a flat stretch, among its neighbours. So many elements may be read.
  u64 series_elements = 0;
  u64 origin = 0;  // the element that the area's samples begin with
};

// Elements that passed, as offsets from the start of their area.
struct PassingList {
  static constexpr u64 kMostElements = 4096;

  u32 count;
  std::array<std::uint16_t, kMostElements + 4> offsets;  // they are written four at a time
};

// Lists the elements of the area that are not under the screen. The area has up to kMostElements.
void list_passing(const SearchArea& area, const Screen& screen, const Narrowing& narrowing, PassingList& list);

}  // namespace sluice
