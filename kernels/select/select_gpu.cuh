// Ordered compaction in three steps: each warp counts the pieces in its items, a prefix sum turns the counts
// into places, and the warps that have any write them straight into the host's page.
#pragma once

#include <algorithm>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Turns the counts at the start of `scratch` into their exclusive prefix sums, followed by the total.
void sum_warp_counts(const Queue& queue, std::byte* scratch, u64 items);

enum class SelectStep : std::uint8_t { count, write };

template <class Probe>
__global__ void select_kernel(Probe probe, u64 begin, u64 end, u64* counts, Page page, SelectStep step) {
  using Piece = typename Probe::Piece;
  const u64 warp = thread_number() / kWarpSize;
  const u32 lane = threadIdx.x % kWarpSize;
  const u64 warps = ceil_div(end - begin, kItemsPerWarp);
  const bool writing = step == SelectStep::write;
  if (writing && thread_number() == 0) {
    page.end->pieces = std::min(counts[warps], page.capacity);
    page.end->more = counts[warps] > page.capacity;
  }
  if (warp >= warps) return;

  u64 place = writing ? counts[warp] : 0;
  if (writing && (place == counts[warp + 1] || place > page.capacity)) return;
  for (u64 offset = lane; offset < kItemsPerWarp; offset += kWarpSize) {
    const u64 item = begin + (warp * kItemsPerWarp) + offset;
    Piece piece{};
    const bool accepted = item < end && probe(item, piece);
    const u32 votes = __ballot_sync(kWholeWarp, accepted);
    if (writing && accepted) {
      const u64 own_place = place + __popc(votes & ((1U << lane) - 1));
      if (own_place < page.capacity) reinterpret_cast<Piece*>(page.pieces)[own_place] = piece;
      if (own_place == page.capacity) page.end->resume_at = item;
    }
    place += __popc(votes);
  }
  if (!writing && lane == 0) counts[warp] = place;
}

// Fills a page with what `probe(item, piece)` accepts among the items in [begin, end).
template <class Probe>
void select_items(const Queue& queue, const Probe& probe, u64 begin, u64 end, std::byte* scratch, const Page& page) {
  begin = std::max(begin, page.resume_at);
  const u64 threads = std::max<u64>(ceil_div(end - begin, kItemsPerWarp), 1) * kWarpSize;
  auto* counts = reinterpret_cast<u64*>(scratch);
  launch(queue, threads, select_kernel<Probe>, probe, begin, end, counts, page, SelectStep::count);
  sum_warp_counts(queue, scratch, end - begin);
  launch(queue, threads, select_kernel<Probe>, probe, begin, end, counts, page, SelectStep::write);
}

template <class Search, class T>
struct ScreenedProbe {
  using Piece = typename Search::Piece;
  Search search;
  const T* samples;
  TypedLevel<T> level;

  __device__ bool operator()(u64 element, Piece& piece) const {
    return level.passes(orient(samples[element], search.screen.polarity)) && search.examine(samples, element, piece);
  }
};

// The GPU's twin of select_on_cpu.
template <class Search>
void select_on_gpu(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch,
                   const Page& page) {
  visit_sample_type(area.type, [&]<class T>(T) {
    const ScreenedProbe<Search, T> probe{search, reinterpret_cast<const T*>(area.samples),
                                         search.screen.level.template as<T>()};
    select_items(queue, probe, area.begin, area.end, scratch, page);
  });
}

}  // namespace sluice
