// The search for the largest elements of a frame or a span.
#pragma once

#include <algorithm>
#include <bit>

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Finds the `count` largest elements of each group, a group being the part of one span that is in this block.
// Pieces are LocatedSamples. They come group by group, in no set order within one.
struct MaxSearch {
  Level level{};
  u64 count = 1;
  u64 first_group_size = 1;  // a block may begin anywhere in a span
  u64 group_size = 1;
  bool partial = false;  // the hybrid form: the GPU gives the best of each slice of a group, the caller picks
  Polarity polarity = Polarity::positive;  // it compares, and reports, oriented samples

  [[nodiscard]] SLUICE_HOST_DEVICE u64 group_begin(u64 group) const {
    return group == 0 ? 0 : first_group_size + ((group - 1) * group_size);
  }
  [[nodiscard]] u64 group_of(u64 element) const {
    return element < first_group_size ? 0 : 1 + ((element - first_group_size) / group_size);
  }
};

// How the GPU works through a search's groups.
struct MaxTuning {
  static constexpr u64 kLeastSlice = 2048;  // for each rank
  static constexpr u64 kMostSlices = 8;
  static constexpr u64 kLeastPartBytes = 128;

  u64 slices;  // of each group, each with winners of its own. Only the hybrid form has several.
  u64 slice_size;
  u64 kept;  // the most winners of a slice

  explicit constexpr MaxTuning(const MaxSearch& search)
      : slices(search.partial ? std::clamp<u64>(search.group_size / search.count / kLeastSlice, 1, kMostSlices) : 1),
        slice_size(ceil_div(search.group_size, slices)),
        kept(std::min(search.count, slice_size)) {}

  // Whether a few threads should rather read a slice once for each rank.
  [[nodiscard]] constexpr bool is_small() const { return slice_size <= 256 || slice_size * kept <= 2048; }

  // The elements of a part, a power of two. The pick of parts and that of their elements are then about as large.
  [[nodiscard]] constexpr u64 part_size(u64 sample_bytes) const {
    return std::max(u64{1} << (std::bit_width(slice_size / (kept + 2)) / 2), kLeastPartBytes / sample_bytes);
  }
};

// The GPU's memory for any block of up to `elements`.
struct MaxScratch {
  LocatedSample* winners;  // MaxTuning::kept for each slice
  std::uint8_t* is_winner;
  u32* best_parts;
  std::byte* part_maxima;
  std::byte* selection;

  MaxScratch(Carver& memory, const MaxSearch& search, u64 elements) {
    const MaxTuning tuning(search);
    const u64 slices = (ceil_div(elements, search.group_size) + 1) * tuning.slices;
    winners = memory.take<LocatedSample>(slices * tuning.kept);
    is_winner = memory.take<std::uint8_t>(slices * tuning.kept);
    best_parts = memory.take<u32>(tuning.is_small() ? 0 : slices * (tuning.kept + 2));
    const u64 parts = (elements / tuning.part_size(sizeof(u64))) + 2;  // the widest samples take the most room
    part_maxima = memory.take<std::byte>(tuning.is_small() ? 0 : parts * sizeof(u64));
    selection = memory.take<std::byte>(select_scratch_bytes(slices * tuning.kept));
  }
};

inline u64 max_find_scratch_bytes(const MaxSearch& search, u64 elements) {
  Carver memory;
  [[maybe_unused]] const MaxScratch scratch(memory, search, elements);
  return memory.used();
}

// On a GPU the area starts at element 0. The page must hold `count` pieces, or else the whole area.
void find_maxima_on_cpu(const MaxSearch& search, const SearchArea& area, const Page& page);
void find_maxima_on_gpu(const Queue& queue, const MaxSearch& search, const SearchArea& area, std::byte* scratch,
                        const Page& page);

inline void find_maxima(const Queue& queue, const MaxSearch& search, const SearchArea& area, std::byte* scratch,
                        const Page& page) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return find_maxima_on_gpu(queue, search, area, scratch, page);
  }
  find_maxima_on_cpu(search, area, page);
}

}  // namespace sluice
