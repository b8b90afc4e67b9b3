// Turns a test of one element into a detector's kernels, for both devices.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// A Search has a `Piece` type, a `screen`, and an `examine` that both devices compile. Its folder instantiates
// these two, from select_cpu.hpp and select_gpu.cuh.
template <class Search>
void select_on_cpu(const Search& search, const SearchArea& area, const Page& page);
template <class Search>
void select_on_gpu(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch,
                   const Page& page);

// Runs a search on the queue's device. `scratch` holds select_scratch_bytes() there.
template <class Search>
void select(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch, const Page& page) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return select_on_gpu(queue, search, area, scratch, page);
  }
  select_on_cpu(search, area, page);
}

}  // namespace sluice
