// Ordered compaction in three steps: each warp counts the pieces in its items, a prefix sum turns the counts
// into places, and the warps that have any write them straight into the host's page.
#pragma once

#include <algorithm>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Turns the counts at the start of `scratch` into their exclusive prefix sums, followed by the total.
void sum_warp_counts(const Queue& queue, std::byte* scratch, u64 items);

// A warp probes its items in rounds of 32. A set of rounds is a bit mask.
inline constexpr u32 kAllRounds = (1U << (kItemsPerWarp / kWarpSize)) - 1;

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
  const u64 first = begin + (warp * kItemsPerWarp);
  u32 rounds = probe.rounds_worth_probing(first, std::min(first + kItemsPerWarp, end), !writing);
  for (; rounds != 0; rounds &= rounds - 1) {
    const u64 item = first + ((__ffs(static_cast<int>(rounds)) - 1) * kWarpSize) + lane;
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
  u64* nans;

  // The whole warp screens its samples with wide loads, all in flight at once. Nearly all the time goes here.
  __device__ u32 rounds_worth_probing(u64 begin, u64 end, bool counts_nans) const {
    constexpr int kLanes = kWarpSize;
    constexpr int kPerVector = sizeof(uint4) / sizeof(T);
    constexpr int kLoads = (kItemsPerWarp / kPerVector / kWarpSize) + 1;  // one more, for a start that is not aligned
    const auto before = static_cast<int>(reinterpret_cast<u64>(samples + begin) % sizeof(uint4) / sizeof(T));
    const auto* vectors = reinterpret_cast<const uint4*>(samples + begin - before);
    const auto count = static_cast<int>(end - begin);
    const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
    uint4 loaded[kLoads];
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int vector = (load * kLanes) + lane;
      if (vector * kPerVector < before + count) loaded[load] = vectors[vector];
    }
    u32 rounds = 0;
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int first = (((load * kLanes) + lane) * kPerVector) - before;
      if (first >= count || !may_pass(loaded[load])) continue;
      const int from = max(first, 0);
      const int to = min(first + kPerVector, count);
      rounds |= (1U << (from / kWarpSize)) | (1U << ((to - 1) / kWarpSize));
      if (counts_nans) count_nans(samples + begin + from, to - from);
    }
    if (!__any_sync(kWholeWarp, rounds != 0)) return 0;
    for (int partner = kWarpSize / 2; partner > 0; partner /= 2) rounds |= __shfl_xor_sync(kWholeWarp, rounds, partner);
    return rounds;
  }

  // True for a NaN too.
  __device__ bool may_pass(const uint4& vector) const {
    T values[sizeof(uint4) / sizeof(T)];
    memcpy(values, &vector, sizeof vector);
    bool all_under = true;
#pragma unroll
    for (const T value : values) all_under &= orient(value, search.screen.polarity) < level.least;
    return !all_under;
  }

  __device__ void count_nans(const T* values, int count) const {
    if constexpr (std::is_floating_point_v<T>) {
      unsigned long long found = 0;
      for (int at = 0; at < count; ++at) found += isnan(values[at]) ? 1 : 0;
      if (found != 0 && nans != nullptr) atomicAdd(reinterpret_cast<unsigned long long*>(nans), found);
    }
  }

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
                                         search.screen.level.template as<T>(),
                                         page.resume_at == 0 ? area.nans : nullptr};  // a later page meets them again
    select_items(queue, probe, area.begin, area.end, scratch, page);
  });
}

}  // namespace sluice
