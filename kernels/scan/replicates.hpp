// Data sets drawn under the null hypothesis, many at a time. A *cell* is one bin of one site, bins fastest.
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/scan/draws.hpp"

namespace sluice {

// As [group][cell][replicate], so that a window is summed for many replicates at once.
struct ReplicateCounts {
  static constexpr u32 kGroup = 128;

  u32* counts = nullptr;
  u64 cells = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u32& at(u64 cell, u64 replicate) const {
    return counts[(((replicate / kGroup * cells) + cell) * kGroup) + (replicate % kGroup)];
  }
};

// Items that each own a stretch of the slots from 0, and the way back from a slot to its owner.
struct SlotOwners {
  const u64* starts = nullptr;  // one more than the items
  const u32* guide = nullptr;   // the owner of every 2^guide_bits-th slot
  u32 guide_bits = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u32 of(u64 slot) const {
    u32 item = guide[slot >> guide_bits];
    // One or two steps are common, and as branches could not be foreseen.
    item += starts[item + 1] <= slot ? 1 : 0;
    item += starts[item + 1] <= slot ? 1 : 0;
    while (starts[item + 1] <= slot) ++item;
    return item;
  }
};

enum class ScanModel : std::uint8_t { poisson, bernoulli, permutation };

struct NullModel {
  ScanModel model{};
  u32 cases = 0;
  u32 bins = 1;
  u64 slots = 0;
  SlotOwners places;  // cells by their baselines; for a permutation, sites by their cases
  SlotOwners times;   // for a permutation, bins by their cases
  Shuffle shuffle{0};
  Draws draws;
  u64 first_replicate = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE Draws draws_of(u64 replicate) const {
    return draws.branch(first_replicate + replicate);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 cell_of_case(u64 number, Draws own) const {
    if (model == ScanModel::poisson) return places.of(own.below(slots, number));
    const u64 slot = shuffle.place_of(number, own);
    return model == ScanModel::bernoulli ? places.of(slot) : (u64{places.of(slot)} * bins) + times.of(number);
  }
};

struct ClearCounts {
  u32* counts;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    store(PerLane<u32, Lanes>{}, counts + first);
  }
};

// A row is `per_row` cases, and a column a replicate. The CPU must have a single row, for it adds with no atomics.
struct DropCases {
  NullModel null;
  ReplicateCounts counts;
  u64 first_case;
  u64 end_case;
  u64 per_row;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    PerLane<Draws, Lanes> draws;
    for (u32 lane = 0; lane < Lanes; ++lane) draws[lane] = null.draws_of(first + lane);
    const u64 begin = first_case + (row * per_row);
    for (u64 number = begin; number < std::min(begin + per_row, end_case); ++number) {
      for (u32 lane = 0; lane < Lanes; ++lane) {
        u32& count = counts.at(null.cell_of_case(number, draws[lane]), first + lane);
#ifdef __CUDA_ARCH__
        atomicAdd(&count, 1);
#else
        ++count;
#endif
      }
    }
  }
};

// For Poisson counts too many to drop singly. Each row is a run of 2 * `half` cells, whose cases all lie in the first.
// They are shared with its second half.
struct HalveCases {
  NullModel null;
  ReplicateCounts counts;
  u64 half;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const u64 begin = 2 * row * half;
    const u64 middle = begin + half;
    const u64* starts = null.places.starts;
    const u64 end_slot = starts[std::min(middle + half, counts.cells)];
    for (u64 replicate = first; replicate < first + Lanes; ++replicate) {
      const u32 cases = 2 * half >= counts.cells ? null.cases : counts.at(begin, replicate);
      const u32 moved = draw_binomial(cases, end_slot - starts[middle], end_slot - starts[begin],
                                      null.draws_of(replicate).branch(middle));
      counts.at(begin, replicate) = cases - moved;
      counts.at(middle, replicate) = moved;
    }
  }
};

// Adds to each bin those after it. A row is a site.
struct SumLaterBins {
  ReplicateCounts counts;
  u32 bins;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 site, u64 first) const {
    PerLane<u32, Lanes> sums{};
    for (u64 cell = (site + 1) * bins; cell-- > site * bins;) {
      u32* own = &counts.at(cell, first);
      for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] += own[lane];
      store(sums, own);
    }
  }
};

}  // namespace sluice
