// Scores every zone of a centre over one run of bins: for the data, and for its replicates.
#pragma once

#include "sluice/kernels/scan/replicates.hpp"
#include "sluice/kernels/scan/zones.hpp"

namespace sluice {

struct BinRun {
  u32 begin = 0;
  u32 end = 0;
};

// Counts and baselines are held for each cell as its sum with all later bins, so any run takes one subtraction.
struct Cylinders {
  Zones zones;
  u32 centres = 0;
  u32 bins = 1;
  const BinRun* runs = nullptr;
  u32 run_count = 0;
  const u64* baselines = nullptr;
  u64 most_baseline = 0;  // of a zone, over all bins
  Scorer scorer;

  template <class T>
  [[nodiscard]] SLUICE_HOST_DEVICE T within(const T* sums, u64 first_cell, BinRun run) const {
    return sums[first_cell + run.begin] - (run.end == bins ? 0 : sums[first_cell + run.end]);
  }

  // Calls `visit(first_cell, baseline)` for each site that joins the zone, with the baseline of the cylinder so far.
  template <class Visit>
  SLUICE_HOST_DEVICE void grow(u32 centre, BinRun run, const Visit& visit) const {
    u64 of_zone = 0;
    u64 of_cylinder = 0;
    zones.walk(centre, [&](u32 site) {
      const u64 first_cell = u64{site} * bins;
      of_zone += baselines[first_cell];
      if (of_zone > most_baseline) return false;
      of_cylinder += within(baselines, first_cell, run);
      visit(first_cell, of_cylinder);
      return true;
    });
  }
};

struct BestZone {
  double score = 0;
  u64 baseline = 0;
  u32 cases = 0;
  u32 sites = 0;
};

// Scores that are closer count as equal.
inline constexpr double kScoreTolerance = 1e-9;

// An element is one run of one centre, runs fastest.
struct FindBestZones {
  Cylinders cylinders;
  const u32* counts;
  u32 first_centre;
  BestZone* bests;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    for (u64 element = first; element < first + Lanes; ++element) {
      bests[element] = best_of(first_centre + static_cast<u32>(element / cylinders.run_count),
                               cylinders.runs[element % cylinders.run_count]);
    }
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE BestZone best_of(u32 centre, BinRun bins) const {
    BestZone best;
    u32 cases = 0;
    u32 sites = 0;
    cylinders.grow(centre, bins, [&](u64 first_cell, u64 baseline) {
      cases += cylinders.within(counts, first_cell, bins);
      ++sites;
      if (!(cylinders.scorer.ceiling(baseline).at(static_cast<std::int32_t>(cases)) > best.score)) return;
      const double score = cylinders.scorer.score(cases, baseline);
      if (score > best.score + kScoreTolerance) best = {score, baseline, cases, sites};
    });
    return best;
  }
};

// Raises each replicate's greatest score. A row is one centre of one run, centres fastest.
//
// Almost no window comes near the greatest score so far, which its ceiling shows with no logarithm.
struct RaiseMaxima {
  static constexpr u32 kGpuWidth = 8;  // the replicates of one thread

  Cylinders cylinders;
  ReplicateCounts counts;
  u64 first_row;
  u64* maxima;  // the bits of doubles, which order as those do

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    raise<kGpuWidth>(row, column * kGpuWidth);
  }

  template <u32 Width>
  SLUICE_HOST_DEVICE void raise(u64 row, u64 first) const {
    struct alignas(16) Counts : PerLane<std::int32_t, Width> {};
    const auto counts_at = [&](u64 cell) -> const Counts& {
      return *reinterpret_cast<const Counts*>(&counts.at(cell, first));
    };
    PerLane<std::int32_t, Width> cases{};
    PerLane<float, Width> greatest;
    for (u32 lane = 0; lane < Width; ++lane) greatest[lane] = static_cast<float>(maximum_of(first + lane));
    const BinRun bins = cylinders.runs[(first_row + row) / cylinders.centres];
    cylinders.grow(static_cast<u32>((first_row + row) % cylinders.centres), bins, [&](u64 first_cell, u64 baseline) {
      if (bins.end != cylinders.bins) {
        const Counts& after = counts_at(first_cell + bins.end);
        SLUICE_INDEPENDENT_LANES
        for (u32 lane = 0; lane < Width; ++lane) cases[lane] -= after[lane];
      }
      const Counts& added = counts_at(first_cell + bins.begin);
      const ScoreCeiling ceiling = cylinders.scorer.ceiling(baseline);
      u32 any = 0;
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Width; ++lane) {
        cases[lane] += added[lane];
        any |= ceiling.at(cases[lane]) > greatest[lane] ? 1U : 0U;
      }
      if (any == 0) return;
      PerLane<float, Width> most;
      for (u32 lane = 0; lane < Width; ++lane) most[lane] = ceiling.at(cases[lane]);
      for (u32 lane = 0; lane < Width; ++lane) {
        if (most[lane] > greatest[lane]) greatest[lane] = offer(first + lane, most[lane], cases[lane], baseline);
      }
    });
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE double maximum_of(u64 replicate) const {
    return std::bit_cast<double>(peek(maxima + replicate));
  }

  // Returns the replicate's greatest score, which another thread may have raised.
  [[nodiscard]] SLUICE_HOST_DEVICE float offer(u64 replicate, float ceiling, std::int32_t cases, u64 baseline) const {
    const double known = maximum_of(replicate);
    const double score = ceiling > known ? cylinders.scorer.score(static_cast<u64>(cases), baseline) : 0;
    if (score <= known) return static_cast<float>(known);
    const auto bits = std::bit_cast<u64>(score);
#ifdef __CUDA_ARCH__
    atomicMax(reinterpret_cast<unsigned long long*>(maxima + replicate), bits);
#else
    for (auto seen = std::bit_cast<u64>(known); seen < bits;) {
      if (__atomic_compare_exchange_n(maxima + replicate, &seen, bits, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
    }
#endif
    return static_cast<float>(score);
  }
};

// `replicates` is whole groups.
void raise_maxima(const Queue& queue, u64 rows, u64 replicates, const RaiseMaxima& op);

}  // namespace sluice
