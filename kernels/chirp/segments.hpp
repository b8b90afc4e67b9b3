// A bin's powers during one crossing of the beam: what the triplet and pulse searches both look at.
#pragma once

#include "sluice/kernels/chirp/power_search.hpp"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

struct SegmentShape {
  u32 width = 0;  // in spectra
  u32 advance = 1;
  u32 spectra = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u32 count() const { return ((spectra - width + advance - 1) / advance) + 1; }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 start_of(u32 segment) const {
    return segment * advance < spectra - width ? segment * advance : spectra - width;
  }
};

struct SegmentSummary {
  float mean;
  float third;  // highest power
  // The pulse search's, for its best trials by two measures. See fold_key().
  u64 excess_key;
  u64 score_key;
};

struct BinSegment {
  const float* powers;  // a pitch apart
  SegmentSummary* summary;
  u32 bin;
  u32 start;
  u64 order;
};

// The segments of a batch. There is a row of them for each stretch of time of each pair.
struct Segments {
  PowerRows powers;
  SegmentShape shape;
  u32 count;  // of stretches in a pair
  SegmentSummary* summaries;

  [[nodiscard]] SLUICE_HOST_DEVICE BinSegment at(u32 row, u32 bin) const {
    const u32 pair = row / count;
    const u32 start = shape.start_of(row % count);
    return {powers.row((pair * powers.spectra) + start) + bin, summaries + (u64{row} * powers.length) + bin, bin, start,
            ReportOrder::of(powers.pairs[pair].number, ReportPass::segments, (bin * count) + (row % count))};
  }
  // Numbered through the rows, without bin 0.
  [[nodiscard]] SLUICE_HOST_DEVICE BinSegment searched(u32 index) const {
    return at(index / (powers.length - 1), 1 + (index % (powers.length - 1)));
  }
};

struct SummariseSegments {
  static constexpr u32 kRun = 64;  // summed apart, so that a long segment's mean keeps its digits

  Segments segments;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 bin) const {
    const BinSegment first = segments.at(static_cast<u32>(row), static_cast<u32>(bin));
    const u32 width = segments.shape.width;
    PerLane<float, Lanes> total{};
    std::array<PerLane<float, Lanes>, 3> highest{};
    for (u32 begin = 0; begin < width; begin += kRun) {
      PerLane<float, Lanes> sum{};
      const u32 end = begin + kRun < width ? begin + kRun : width;
      for (u64 index = begin; index < end; ++index) {
        for (u32 lane = 0; lane < Lanes; ++lane) {
          float power = first.powers[(index * segments.powers.pitch) + lane];
          sum[lane] += power;
          for (PerLane<float, Lanes>& rank : highest) {
            const float held = rank[lane];
            rank[lane] = power > held ? power : held;
            power = power < held ? power : held;
          }
        }
      }
      for (u32 lane = 0; lane < Lanes; ++lane) total[lane] += sum[lane];
    }
    for (u32 lane = 0; lane < Lanes; ++lane)
      first.summary[lane] = {total[lane] / static_cast<float>(width), highest[2][lane], 0, 0};
  }
};

}  // namespace sluice
