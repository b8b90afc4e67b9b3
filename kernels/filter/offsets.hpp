// Measuring an offset on tiles of each series, and subtracting it. Samples are [outer][length][inner], and all other
// arrays [outer][tile][inner]. A row is a position on `outer`.
#pragma once

#include "sluice/kernels/filter/arithmetic.hpp"

namespace sluice {

// The type of sums and of offsets. Integer offsets have kFractionBits binary places.
template <class Value>
using Wide = std::conditional_t<kIsReal<Value>, double, std::conditional_t<sizeof(Value) == 4, i64, i128>>;

inline constexpr u32 kFractionBits = 16;
inline constexpr u32 kWholeCount = 1U << kFractionBits;

// How an offset with a fraction is taken from integers.
enum class Rounding : std::uint8_t { nearest, spread };

struct Tiles {
  u64 length;
  u64 inner;
  u64 size;
  u64 count;  // the last may be short, and they need not cover the length
};

template <class Value>
struct TileSum {
  Wide<Value> sum;
  u64 samples;
};

// For an Op whose lanes share no work.
template <class Step>
struct EachLane {
  Step step;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    for (u32 lane = 0; lane < Lanes; ++lane) step(row, column + lane);
  }
};

// Adds the samples that lie strictly between two cuts, from the first on.
template <class Value>
struct SumTile {
  AnySamples from;
  Tiles tiles;
  Value above;
  Value below;
  TileSum<Value>* to;

  SLUICE_HOST_DEVICE void operator()(u64 row, u64 column) const {
    const u64 begin = column / tiles.inner * tiles.size;
    const u64 size = std::min(tiles.size, tiles.length - begin);
    const u64 first = (((row * tiles.length) + begin) * tiles.inner) + (column % tiles.inner);
    Wide<Value> sum = 0;
    u64 samples = 0;
    read_typed<Value>(from, [&](const auto* typed) {
      for (u64 step = 0; step < size; ++step) {
        const auto value = static_cast<Value>(+typed[first + (step * tiles.inner)]);
        const bool counts = value > above && value < below;
        sum += counts ? value : 0;
        samples += counts ? 1 : 0;
      }
    });
    to[(row * tiles.count * tiles.inner) + column] = {sum, samples};
  }
};

// The mean of each `group` consecutive tiles. That of integers is rounded down to kFractionBits places.
template <class Value>
struct MeanOfTiles {
  const TileSum<Value>* from;
  Tiles tiles;
  u64 group;
  u64 groups;
  Wide<Value> if_empty;
  Wide<Value>* to;

  SLUICE_HOST_DEVICE void operator()(u64 row, u64 column) const {
    const u64 begin = column / tiles.inner * group;
    const TileSum<Value>* series = from + (row * tiles.count * tiles.inner) + (column % tiles.inner);
    Wide<Value> sum = 0;
    u64 samples = 0;
    for (u64 tile = begin; tile < begin + group && tile < tiles.count; ++tile) {
      sum += series[tile * tiles.inner].sum;
      samples += series[tile * tiles.inner].samples;
    }
    to[(row * groups * tiles.inner) + column] = samples == 0 ? if_empty : mean(sum, static_cast<Wide<Value>>(samples));
  }

 private:
  SLUICE_HOST_DEVICE static Wide<Value> mean(Wide<Value> sum, Wide<Value> samples) {
    if constexpr (kIsReal<Value>) {
      return sum / samples;
    } else {
      const Wide<Value> whole = (sum / samples) - (sum % samples < 0 ? 1 : 0);
      return (whole * kWholeCount) + ((sum - (whole * samples)) * kWholeCount / samples);
    }
  }
};

inline constexpr u64 kTrackedTiles = 15;

// Gives each tile the median of the kTrackedTiles before it, and the first tiles that of their own. NaNs are left
// out, and of two middle values the lower is taken.
template <class Value>
struct MedianOfEarlier {
  const Wide<Value>* means;
  u64 means_per_row;
  u64 columns;
  u64 inner;
  Wide<Value>* to;

  SLUICE_HOST_DEVICE void operator()(u64 row, u64 column) const {
    const u64 first = column < kTrackedTiles * inner ? column % inner : column - (kTrackedTiles * inner);
    std::array<Wide<Value>, kTrackedTiles> earlier{};
    u64 numbers = 0;
    for (u64 tile = 0; tile < kTrackedTiles; ++tile) {
      earlier[tile] = means[(row * means_per_row) + first + (tile * inner)];
      numbers += is_nan(earlier[tile]) ? 0 : 1;
    }
    // It is the greatest mean with under half of them below it. Counting has none of a sort's branches.
    Wide<Value> median = earlier[0];
    bool found = false;
    for (const Wide<Value> mean : earlier) {
      u64 below = 0;
      for (const Wide<Value> other : earlier) below += other < mean ? 1 : 0;
      const bool better = 2 * below < numbers && !is_nan(mean) && (!found || mean > median);
      median = better ? mean : median;
      found = found || better;
    }
    to[(row * columns) + column] = median;
  }

 private:
  SLUICE_HOST_DEVICE static bool is_nan([[maybe_unused]] Wide<Value> mean) {
    if constexpr (kIsReal<Value>) {
      return std::isnan(mean);
    } else {
      return false;
    }
  }
};

// Writes the positions from `begin` on, each less its tile's offset.
template <class Value>
struct SubtractOffsets {
  AnySamples from;
  Tiles tiles;
  u64 begin;
  u64 first_index;  // of position 0, which fixes where a spread fraction falls
  const Wide<Value>* offsets;
  Rounding rounding;
  Results<Value> to;

  [[nodiscard]] SLUICE_HOST_DEVICE u64 columns() const { return (tiles.length - begin) * tiles.inner; }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    PerLane<Value, Lanes> values =
        load_values<Value, Lanes>(from, (((row * tiles.length) + begin) * tiles.inner) + column);
    const u64 position = begin + (tiles.inner <= 1 ? column : column / tiles.inner);
    const Wide<Value>* offset = offsets + (((row * tiles.count) + (position / tiles.size)) * tiles.inner);
    u64 left_in_tile = tiles.size - (position % tiles.size);
    auto index = static_cast<u32>(first_index + position);
    if (tiles.inner == 1 && tiles.size >= Lanes) {
      // The lanes lie in two tiles at most.
      const auto early = static_cast<u32>(left_in_tile < Lanes ? left_in_tile : Lanes);
      const Parts here = parts_of(offset[0]);
      const Parts next = parts_of(offset[early < Lanes ? 1 : 0]);
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const Parts parts{lane < early ? here.whole : next.whole, lane < early ? here.fraction : next.fraction};
        values[lane] -= amount(parts, index + lane);
      }
    } else {
      u64 channel = column % tiles.inner;
      for (Value& value : values) {
        value -= amount(parts_of(offset[channel]), index);
        if (++channel < tiles.inner) continue;
        channel = 0;
        ++index;
        if (--left_in_tile > 0) continue;
        left_in_tile = tiles.size;
        offset += tiles.inner;
      }
    }
    to.store(values, (row * columns()) + column);
  }

 private:
  struct Parts {
    Value whole;
    u32 fraction;
  };

  SLUICE_HOST_DEVICE static Parts parts_of(Wide<Value> offset) {
    if constexpr (kIsReal<Value>) {
      return {offset, 0};
    } else {
      return {static_cast<Value>(offset >> kFractionBits), static_cast<u32>(offset) % kWholeCount};
    }
  }

  // Spread, it is floor((index + 1) * offset) - floor(index * offset).
  [[nodiscard]] SLUICE_HOST_DEVICE Value amount(Parts offset, [[maybe_unused]] u32 index) const {
    if constexpr (kIsReal<Value>) {
      return offset.whole;
    } else {
      const u32 owed = rounding == Rounding::spread ? index * offset.fraction % kWholeCount : kWholeCount / 2;
      return offset.whole + static_cast<Value>((owed + offset.fraction) / kWholeCount);
    }
  }
};

}  // namespace sluice
