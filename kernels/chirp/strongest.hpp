// The strongest values of each row, over its mean: what the spike and autocorrelation searches both look for.
#pragma once

#include "sluice/kernels/chirp/power_search.hpp"
#include "sluice/kernels/chirp/strands.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/max_find/max_find.hpp"

namespace sluice {

struct PeakTest {
  float threshold = 0;
  u32 per_spectrum = 1;
};

// `Values` gives each row's `first(row)`, and consecutive others `from<Lanes>(row, index)`.
template <class Values>
SLUICE_HOST_DEVICE float value_at(const Values& values, u64 row, u64 index) {
  return values.template from<1>(row, index)[0];
}

// Each strand's sum and maximum. The row's first value counts only in the sum.
template <class Values>
struct SumStrands {
  Values values;
  Strands strands;
  float* sums;
  float* maxima;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 strand) const {
    const u64 first = strands.start(strand);
    PerLane<float, Lanes> sum{};
    PerLane<float, Lanes> most{};
    if (first == 0) {
      sum[0] = values.first(row);
      for (u32 lane = 1; lane < Lanes; ++lane) {
        sum[lane] = value_at(values, row, lane);
        most[lane] = sum[lane] > 0 ? sum[lane] : 0;
      }
    }
    for (u64 term = first == 0 ? 1 : 0; term < strands.terms; ++term) {
      const auto across = values.template from<Lanes>(row, first + (term * Strands::kAcross));
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float value = across[lane];
        sum[lane] += value;
        most[lane] = value > most[lane] ? value : most[lane];
      }
    }
    store(sum, sums + (row * strands.count) + strand);
    store(most, maxima + (row * strands.count) + strand);
  }
};

// Adds the sums of a row's other tiles to those of its first.
struct SumTiles {
  u32 strands;
  float* sums;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    float* first = sums + (row * strands) + column;
    PerLane<float, Lanes> sum{};
    for (u64 tile = 0; tile < strands; tile += Strands::kAcross) {
      for (u32 lane = 0; lane < Lanes; ++lane) sum[lane] += first[tile + lane];
    }
    store(sum, first);
  }
};

template <class Values>
struct JudgeStrongest {
  Values values;
  Strands strands;
  const float* sums;
  const LocatedSample* strongest;  // of each row's strands
  PowerRows powers;
  PeakTest test;
  Desk desk;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    for (u32 lane = 0; lane < Lanes; ++lane) judge(static_cast<u32>(first) + lane);
  }

 private:
  SLUICE_HOST_DEVICE void judge(u32 row) const {
    float sum = 0;
    for (u32 strand = 0; strand < strands.count && strand < Strands::kAcross; ++strand)
      sum += sums[(u64{row} * strands.count) + strand];
    const float mean = sum / static_cast<float>(powers.length);
    const u32 spectrum = (powers.first_row + row) % powers.spectra;
    const u64 order = ReportOrder::of(powers.pairs[(powers.first_row + row) / powers.spectra].number,
                                      ReportPass::spectra, spectrum, Values::kFirstRank);
    auto value = from_key<float>(strongest[row].key);
    auto from = static_cast<u32>(strands.tile_start(strongest[row].element % strands.count));
    for (u32 rank = 0; rank < test.per_spectrum; ++rank, from = 0) {
      if (rank > 0) value = next_below(row, value);
      const Standing standing{value / mean, order + rank};
      const bool reported = standing.score > test.threshold;
      if (!(value > 0) || !desk.wants(Values::kKind, standing, reported)) return;
      desk.hand_in({.standing = standing,
                    .kind = Values::kKind,
                    .reported = reported,
                    .bin = locate(row, value, from),
                    .place = spectrum,
                    .peak = standing.score});
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE float next_below(u32 row, float ceiling) const {
    float most = 0;
    for (u32 index = 1; index < strands.length; ++index) {
      const float value = value_at(values, row, index);
      if (value > most && value < ceiling) most = value;
    }
    return most;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 locate(u32 row, float value, u32 from) const {
    u32 index = from == 0 ? 1 : from;
    while (index + 1 < strands.length && value_at(values, row, index) != value) ++index;
    return index;
  }
};

class StrongestFinder {
 public:
  StrongestFinder(u32 length, u64 rows, Carver& scratch)
      : strands_(length, kMostTerms),
        sums_(scratch.take<float>(rows * strands_.count)),
        maxima_(scratch.take<float>(rows * strands_.count)),
        strongest_(scratch.take<LocatedSample>(rows)),
        end_(scratch.take<PageEnd>(1)),
        search_scratch_(
            scratch.take<std::byte>(max_find_scratch_bytes({.group_size = strands_.count}, rows * strands_.count))) {}

  template <class Values>
  void run(const PowerJob& job, const Values& values, const PeakTest& test) const {
    const u64 rows = job.powers.rows;
    run_grid(job.queue, {rows, strands_.count, strands_.terms}, SumStrands<Values>{values, strands_, sums_, maxima_});
    if (strands_.count > Strands::kAcross)
      run_grid(job.queue, {rows, Strands::kAcross, strands_.count / Strands::kAcross}, SumTiles{strands_.count, sums_});
    find_maxima(job.queue, {lowest_level(SampleType::float32), 1, strands_.count, strands_.count},
                {SampleType::float32, reinterpret_cast<const std::byte*>(maxima_), 0, rows * strands_.count},
                search_scratch_, {reinterpret_cast<std::byte*>(strongest_), rows, end_});
    run_grid(job.queue, {1, rows, Strands::kAcross},
             JudgeStrongest<Values>{values, strands_, sums_, strongest_, job.powers, test, job.desk});
  }

 private:
  static constexpr u32 kMostTerms = 64;

  Strands strands_;
  float* sums_;
  float* maxima_;
  LocatedSample* strongest_;
  PageEnd* end_;
  std::byte* search_scratch_;
};

}  // namespace sluice
