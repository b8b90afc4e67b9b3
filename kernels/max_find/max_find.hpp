// The search for the largest elements of a frame or a span.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Finds the `count` largest elements of each group, a group being the part of one span that is in this block.
// Pieces are LocatedSamples. They come group by group, in no set order within one.
struct MaxSearch {
  Level level;
  u64 count = 1;
  u64 first_group_size = 1;  // a block may begin anywhere in a span
  u64 group_size = 1;
  bool partial = false;  // the hybrid form: the GPU gives the best of each part of a group, the caller picks

  [[nodiscard]] SLUICE_HOST_DEVICE u64 group_begin(u64 group) const {
    return group == 0 ? 0 : first_group_size + ((group - 1) * group_size);
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 group_of(u64 element) const {
    return element < first_group_size ? 0 : 1 + ((element - first_group_size) / group_size);
  }
};

// How the GPU divides a group among teams of threads.
struct MaxParts {
  static constexpr u64 kLeastPartSize = 2048;
  static constexpr u64 kMostParts = 512;

  u64 per_group;
  u64 size;
  u64 kept;  // maxima of each part

  constexpr MaxParts(u64 group_size, u64 count)
      : per_group(std::min(ceil_div(group_size, kLeastPartSize), kMostParts)),
        size(ceil_div(group_size, per_group)),
        kept(std::min(count, size)) {}

  [[nodiscard]] constexpr u64 maxima(u64 groups) const { return groups * per_group * kept; }
};

// For any block of up to `elements`, searched with this `group_size`.
constexpr u64 max_find_scratch_bytes(u64 elements, u64 group_size, u64 count) {
  const u64 maxima = MaxParts(group_size, count).maxima(ceil_div(elements, group_size) + 1);
  return padded(maxima * sizeof(LocatedSample)) + select_scratch_bytes(maxima);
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
