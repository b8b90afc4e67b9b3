// The steps of subtract_offsets().
#pragma once

#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/join.hpp"
#include "sluice/kernels/noise/offsets.hpp"

namespace sluice {

template <class Value>
using TileSum =
    std::conditional_t<std::is_floating_point_v<Value>, double, std::conditional_t<sizeof(Value) == 4, i64, i128>>;

// Where the sums of tiles go. Integer samples have half the bits of a Value at most, so a mean with its fraction, less
// a bias, fits one too.
template <class Value>
struct TileMeans {
  using Sum = TileSum<Value>;
  using Part = std::array<Value, 2>;  // the samples' sum, and their count
  using Total = std::array<Sum, 2>;

  double if_empty;
  Value bias;
  Value* means;

  template <class More>
  SLUICE_HOST_DEVICE static void add(Total& total, const More& more) {
    total = {total[0] + more[0], total[1] + more[1]};
  }
  SLUICE_HOST_DEVICE static bool wants(u64 /*at*/) { return true; }

  SLUICE_HOST_DEVICE void finish(u64 at, const Total& total) const {
    const auto [sum, samples] = total;
    if constexpr (std::is_floating_point_v<Value>) {
      means[at] = samples == 0 ? if_empty : sum / samples;
    } else {
      means[at] = static_cast<Value>((samples == 0 ? 0 : in_fixed_point(sum, samples)) - (Sum{bias} * kWholeCount));
    }
  }

 private:
  SLUICE_HOST_DEVICE static Sum in_fixed_point(Sum sum, Sum samples) {
    // Doubles divide faster, and under 2^52 no quotient rounds up to a whole number.
    constexpr Sum kLargest = i64{1} << (52 - kFractionBits);
    if (sum < kLargest && sum > -kLargest) {
      const auto real = [](Sum whole) { return static_cast<double>(static_cast<i64>(whole)); };
      return static_cast<i64>(std::floor(real(sum) * kWholeCount / real(samples)));
    }
    const Sum whole = (sum / samples) - (sum % samples < 0 ? 1 : 0);
    return (whole * kWholeCount) + ((sum - (whole * samples)) * kWholeCount / samples);
  }
};

// A piece is short enough for its sum to fit a Value.
template <class Number>
struct SumBetweenCuts {
  using Value = Number;
  using Sum = Number;
  static constexpr u32 kTerms = 2;  // the cuts
  static constexpr u32 kSums = 2;

  std::array<Value, kTerms> cuts;
  TileMeans<Value> results;
  std::array<Sum, kSums>* parts;  // null if each tile is one piece

  SLUICE_HOST_DEVICE static void add(std::array<Sum, kSums>& sums, Value sample,
                                     const std::array<Value, kTerms>& terms) {
    const bool counts = (sample > terms[0]) & (sample < terms[1]);
    sums[0] = counts ? sums[0] + sample : sums[0];
    sums[1] = counts ? sums[1] + 1 : sums[1];
  }

  template <class Block>
  SLUICE_HOST_DEVICE void run(Block& block) const {
    block.read();
    block.for_each_slot([&](const auto& slot) { slot.set_terms(cuts); });
    block.sum();
    block.for_each_slot([&](const auto& slot) {
      const auto sums = slot.sums();
      if (parts == nullptr) return results.finish(slot.result, {sums[0], sums[1]});
      parts[slot.part] = sums;
    });
  }
};

// See OffsetFrom::earlier_tiles. A row is a position on `outer`; a column one tile of one series.
template <class Mean>
struct MedianOfEarlier {
  const Mean* means;
  u64 means_per_row;
  u64 columns;
  u64 inner;
  u64 unwanted;  // the columns before the grid's first
  Mean* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 first = unwanted + column;
    const u64 reach = kTrackedTiles * inner;
    if constexpr (Lanes > 1) {
      if (first < reach) {
        for (u32 lane = 0; lane < Lanes; ++lane) run<1>(row, column + lane);
        return;
      }
    }
    const Mean* earliest = means + (row * means_per_row) + (first < reach ? first % inner : first - reach);
    SLUICE_INDEPENDENT_LANES
    for (u64 lane = 0; lane < Lanes; ++lane) {
      const FewNumbers<Mean, kTrackedTiles> few([&](u32 tile) { return earliest[(tile * inner) + lane]; });
      to[(row * columns) + first + lane] = few.count() == 0 ? earliest[lane] : few.lower_median();
    }
  }
};

template <class Number>
struct SubtractOffsets {
  using Value = Number;

  struct Terms {
    Value whole;
    u32 fraction;  // that is spread
  };

  const Value* offsets;
  Value bias;
  Rounding rounding;
  u32 first_index;
  u64* counts = nullptr;

  [[nodiscard]] SLUICE_HOST_DEVICE Terms terms(u64 at) const {
    if constexpr (std::is_floating_point_v<Value>) {
      return {offsets[at], 0};
    } else {
      const u32 fraction = static_cast<u32>(offsets[at]) % kWholeCount;
      const bool spreads = rounding == Rounding::spread;
      const auto carried = static_cast<Value>(spreads ? 0 : fraction / (kWholeCount / 2));
      return {static_cast<Value>(offsets[at] >> kFractionBits) + bias + carried, spreads ? fraction : 0};
    }
  }

  // Spread, sample i loses floor((i + 1) * offset) - floor(i * offset).
  SLUICE_HOST_DEVICE Value operator()(Value sample, const Terms& offset, [[maybe_unused]] StretchPlace place,
                                      u32& /*counted*/) const {
    if constexpr (std::is_floating_point_v<Value>) {
      return sample - offset.whole;
    } else {
      const u32 owed = (first_index + place.in_series) * offset.fraction % kWholeCount;
      return sample - offset.whole - static_cast<Value>((owed + offset.fraction) / kWholeCount);
    }
  }
};

}  // namespace sluice
