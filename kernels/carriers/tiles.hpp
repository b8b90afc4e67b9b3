// The first kernels of flatten(), which find the samples that have data and measure them. A *tile* is 16 channels of
// one frame, and a *block* 16 tiles.
#pragma once

#include "sluice/kernels/carriers/flatten.hpp"
#include "sluice/kernels/noise/few_numbers.hpp"

namespace sluice::flattening {

inline constexpr u32 kTile = 16;
inline constexpr u32 kTilesInBlock = kFlattenBlock / kTile;
inline constexpr float kNoData = std::numeric_limits<float>::quiet_NaN();

using Tile = PerLane<float, kTile>;

// The level of some samples, and their deviation about it.
struct Spread {
  float level = kNoData;
  float deviation = kNoData;
};

template <class T>
struct Table {
  T* items = nullptr;
  u64 columns = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE T& at(u64 row, u64 column) const { return items[(row * columns) + column]; }
};

// The base of an Op that does one element at a time, with its own `one(row, column)`.
template <class Op>
struct OneAtATime {  // NOLINT(bugprone-crtp-constructor-accessibility): the Ops are aggregates
  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    for (u64 column = first; column < first + Lanes; ++column) static_cast<const Op&>(*this).one(row, column);
  }
};

// In a fixed order that suits vectors.
SLUICE_HOST_DEVICE inline float total_of(Tile values) {
  for (u32 lane = 0; lane < 8; ++lane) values[lane] += values[lane + 8];
  for (u32 lane = 0; lane < 4; ++lane) values[lane] += values[lane + 4];
  return (values[0] + values[2]) + (values[1] + values[3]);
}

// Of the finite values, or NaN if there are none.
template <u32 Size, class ValueAt>
SLUICE_HOST_DEVICE float median_of(const ValueAt& value_at) {
  const FewNumbers<float, Size> few(value_at);
  return few.count() == 0 ? kNoData : (few.lower_median() / 2) + (few.upper_median() / 2);
}

// Leaves out spikes, and what was blanked: zeros, and channels that never change. Counts, which are small whole
// numbers in any type, are 0 by chance and saturate, so among them it is only a channel of zeros. There is one row; a
// column is a channel.
struct LoadCells {
  static constexpr u32 kGpuLanes = 4;
  static constexpr float kLeastRepeats = 4;
  static constexpr float kLargestCount = 65535;

  Spectra spectra;
  CarrierCells cells;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<float, Lanes> least;
    PerLane<float, Lanes> most;
    PerLane<float, Lanes> count{};
    PerLane<float, Lanes> zeros{};
    PerLane<float, Lanes> from_counts{};  // 0 if the channel holds only counts
    least.fill(std::numeric_limits<float>::infinity());
    most.fill(-std::numeric_limits<float>::infinity());
    for (u64 frame = 0; frame < cells.frames; ++frame) {
      PerLane<float, Lanes> values = load<Lanes>(frame, first);
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float value = is_finite(values[lane]) ? values[lane] : kNoData;
        const float size = std::abs(value);
        const float off = size - std::trunc(size < kLargestCount ? size : kLargestCount);
        least[lane] = value < least[lane] ? value : least[lane];
        most[lane] = value > most[lane] ? value : most[lane];
        from_counts[lane] = off > from_counts[lane] ? off : from_counts[lane];
        count[lane] += std::isnan(value) ? 0.0F : 1.0F;
        zeros[lane] += value == 0 ? 1.0F : 0.0F;
        values[lane] = value;
      }
      store(values, cells.row(frame) + first);
    }
    const u64 period = spectra.coarse_channel;
    u64 phase = period == 0 ? 0 : (spectra.first_channel + first) % period;
    for (u32 lane = 0; lane < Lanes; ++lane, phase = phase + 1 == period ? 0 : phase + 1) {
      const bool is_constant = least[lane] == most[lane] && count[lane] >= kLeastRepeats;
      leave_out(first + lane, period != 0 && phase == period / 2, is_constant, from_counts[lane] == 0,
                zeros[lane] != 0);
    }
  }

  SLUICE_HOST_DEVICE void leave_out(u64 channel, bool is_spike, bool is_constant, bool has_counts,
                                    bool has_zeros) const {
    const bool drops_all = is_spike || (is_constant && (!has_counts || has_zeros));
    if (!drops_all && (has_counts || !has_zeros)) return;
    for (u64 frame = 0; frame < cells.frames; ++frame) {
      float& cell = cells.row(frame)[channel];
      if (drops_all || cell == 0) cell = kNoData;
    }
  }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<float, Lanes> load(u64 frame, u64 first) const {
    const u64 element = (frame * spectra.pitch) + first;
    const u64 channels = frame < spectra.frames ? spectra.channels : 0;
    if (first + Lanes <= channels) return spectra.samples.load<float, Lanes>(element);
    PerLane<float, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane)
      values[lane] = first + lane < channels ? spectra.samples.at<float>(element + lane) : kNoData;
    return values;
  }
};

// A tile has no data if it is constant, nearly empty, or the same as in the frame before. A row is a frame, and a
// column a tile.
struct MeasureTiles : OneAtATime<MeasureTiles> {
  static constexpr float kLeastSamples = 4;

  CarrierCells cells;
  Table<Spread> tiles;

  SLUICE_HOST_DEVICE void one(u64 frame, u64 tile) const {
    const float* place = cells.row(frame) + (tile * kTile);
    const Tile values = load_vector<kTile>(place);
    const auto total = [&](const auto& term) {
      Tile terms;
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < kTile; ++lane) terms[lane] = term(values[lane]);
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < kTile; ++lane) terms[lane] = std::isnan(values[lane]) ? 0 : terms[lane];
      return total_of(terms);
    };
    const float count = total([](float /*value*/) { return 1.0F; });
    const float mean = total([](float value) { return value; }) / count;
    // Squares are taken in this unit, since those of a telescope's raw powers may overflow.
    const float unit = total([&](float value) { return std::abs(value - mean); });
    const float squares = total([&](float value) { return ((value - mean) / unit) * ((value - mean) / unit); });
    // Rounding leaves a constant tile a few units of the last place.
    const bool has_data = count >= kLeastSamples && unit > 2e-6F * std::abs(mean) && (frame == 0 || !repeats(place));
    tiles.at(frame, tile) = has_data ? Spread{mean, unit * std::sqrt(squares / (count - 1))} : Spread{};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE bool repeats(const float* values) const {
    const float* before = values - cells.pitch;
    for (u32 lane = 0; lane < kTile; ++lane) {
      if (values[lane] != before[lane] && !std::isnan(values[lane])) return false;
    }
    return true;
  }
};

}  // namespace sluice::flattening
