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
// One that is only for some types of samples has `template <class T> static constexpr bool kTakes`. One that only
// indexes its samples, and has a type `Stepped<T>`, gets that in place of a pointer if the area has steps.
template <class Search>
void select_on_cpu(const Search& search, const SearchArea& area, const Page& page);
template <class Search>
void select_on_gpu(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch,
                   const Page& page);

template <class Search, class T>
concept RefusesSamples = !Search::template kTakes<T>;  // false where it has no such member

template <class Search, class T>
concept TakesSteps = requires { typename Search::template Stepped<T>; };

template <class Search, class T, class Visitor>
void visit_samples_of(const SearchArea& area, const Visitor& visitor) {
  if constexpr (!RefusesSamples<Search, T>) {
    if (area.steps == nullptr) return visitor(reinterpret_cast<const T*>(area.samples));
    if constexpr (TakesSteps<Search, T>) return visitor(typename Search::template Stepped<T>(area));
  }
  throw std::logic_error("a search was given samples that it does not take");
}

// Calls `visitor` with the area's samples. It is compiled only for the types that the search takes.
template <class Search, class Visitor>
void visit_searched_samples(const SearchArea& area, const Visitor& visitor) {
  visit_sample_type(area.type, [&]<class T>(T) { visit_samples_of<Search, T>(area, visitor); });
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
