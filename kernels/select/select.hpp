// Turns a test of one element into a detector's kernels, for both devices.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// A Search has a `Piece` type, a `screen`, and an `examine` that both devices compile. Its folder instantiates
// these two, from select_cpu.hpp and select_gpu.cuh.
//
// Where many samples pass the screen, it may add quick tests, which must pass all that `examine` accepts: a
// `narrowing` (find_passing.hpp), and for the GPU `bool glance(samples, element, round)`, with `glances()` rounds.
// One that is only for some types of samples has `template <class T> static constexpr bool kTakes`.
template <class Search>
void select_on_cpu(const Search& search, const SearchArea& area, const Page& page);
template <class Search>
void select_on_gpu(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch,
                   const Page& page);

template <class Search, class T>
concept RefusesSamples = !Search::template kTakes<T>;  // false where it has no such member

// Calls `visitor` with a zero of the samples' type. It is compiled only for those that the search takes.
template <class Search, class Visitor>
void visit_searched_type(SampleType type, const Visitor& visitor) {
  visit_sample_type(type, [&]<class T>(T zero) {
    if constexpr (RefusesSamples<Search, T>) {
      throw std::logic_error("a search was given samples that it does not take");
    } else {
      visitor(zero);
    }
  });
}

// Runs a search on the queue's device. `scratch` holds select_scratch_bytes() there.
template <class Search>
void select(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch, const Page& page) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return select_on_gpu(queue, search, area, scratch, page);
  }
  select_on_cpu(search, area, page);
}

}  // namespace sluice
