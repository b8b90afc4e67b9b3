// Gathers records on a grid. All sums are of integers, so the order in which threads add them changes nothing.
#pragma once

#include <algorithm>
#include <cmath>

#include "sluice/kernels/bin_points/exact_sum.hpp"

namespace sluice {

// As NumPy's histograms: a bin holds its lower edge, and the last holds both.
struct PointAxis {
  u32 column = 0;
  u32 bins = 1;
  double from = 0;
  double to = 1;

  [[nodiscard]] SLUICE_HOST_DEVICE double step() const { return (to - from) / bins; }

  // It has no branch, and no division but the step's. A value off the axis gets some bin too.
  [[nodiscard]] SLUICE_HOST_DEVICE double bin_of(double value, double width, double per_width) const {
    const double last = bins - 1;
    const auto held = [&](double bin) {
      const double raised = bin > 0 ? bin : 0;
      return raised < last ? raised : last;
    };
    const double near = static_cast<std::int32_t>(held((value - from) * per_width));
    const double under = value < (near * width) + from ? 1 : 0;
    const double over = value >= ((near + 1) * width) + from ? 1 : 0;
    return held(near - under + over);
  }
};

enum PointTally : std::uint8_t { kPointsOutside, kPointsWithNan, kWeightsCut, kPointTallies };

struct PointLayout {
  static constexpr u32 kNoColumn = ~u32{0};

  std::array<PointAxis, 3> axes{};
  u32 axis_count = 0;
  u32 columns = 1;
  u32 weight_column = kNoColumn;
  u32 case_column = kNoColumn;
  u64 cells = 1;
  u64 length = kUnbounded;  // the records of one frame
  u64 open_frames = 1;      // the sums are a ring of these

  [[nodiscard]] SLUICE_HOST_DEVICE u32 words() const { return weight_column == kNoColumn ? 1 : ExactSum::kWords; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 word_of(u64 frame, u64 cell) const {
    return ((frame % open_frames * cells) + cell) * words();
  }
};

struct AddPoints {
  PointLayout layout;
  AnySamples records;
  u64 first_record;
  u64* sums;
  u64* tallies;
  u32* fault;
  bool shares_sums = true;  // with other threads

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<u64, Lanes> nans{};
    PerLane<u64, Lanes> misses{};
    PerLane<double, Lanes> cells{};
    const auto values_in = [&](u32 column) {
      PerLane<double, Lanes> values;
      for (double& value : values) value = 1;
      if (column != PointLayout::kNoColumn)
        values = records.load_spaced<double, Lanes>((first * layout.columns) + column, layout.columns);
      for (u32 lane = 0; lane < Lanes; ++lane) nans[lane] |= std::isnan(values[lane]) ? 1U : 0U;
      return values;
    };
    for (u32 number = 0; number < layout.axis_count; ++number) {
      const PointAxis axis = layout.axes[number];
      const double width = axis.step();
      const double per_width = 1 / width;
      const PerLane<double, Lanes> values = values_in(axis.column);
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        misses[lane] |= (values[lane] < axis.from ? 1U : 0U) | (values[lane] > axis.to ? 1U : 0U);
        cells[lane] = (cells[lane] * axis.bins) + axis.bin_of(values[lane], width, per_width);
      }
    }
    if (layout.case_column != PointLayout::kNoColumn) {
      const PerLane<double, Lanes> cases = values_in(layout.case_column);
      for (u32 lane = 0; lane < Lanes; ++lane) cells[lane] = (2 * cells[lane]) + (cases[lane] != 0 ? 0 : 1);
    }
    const PerLane<double, Lanes> weights = values_in(layout.weight_column);
    u64 with_nan = 0;
    u64 outside = 0;
    u64 frame_end = 0;
    u64* frame = nullptr;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      if (const u64 record = first_record + first + lane; record >= frame_end) {
        frame = sums + layout.word_of(record / layout.length, 0);
        frame_end = record - (record % layout.length) + layout.length;
      }
      with_nan += nans[lane];
      outside += misses[lane] & ~nans[lane];
      if ((nans[lane] | misses[lane]) == 0)
        add(frame + (static_cast<i64>(cells[lane]) * layout.words()), weights[lane]);
    }
    tally(tallies + kPointsWithNan, with_nan);
    tally(tallies + kPointsOutside, outside);
  }

 private:
  SLUICE_HOST_DEVICE void add(u64* words, double weight) const {
    if (layout.words() == 1) {
      shares_sums ? tally(words, 1) : void(++*words);
    } else if (!(std::abs(weight) < ExactSum::kLimit)) {
      *fault = 1;
    } else if (!ExactSum{words}.add(weight)) {
      tally(tallies + kWeightsCut, 1);
    }
  }
};

// Puts out a frame in each row, as int64 or with weights as float64, and clears its sums. With no output it only
// clears.
struct TakeSums {
  PointLayout layout;
  u64 first_frame;
  u64* sums;
  u64* output;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    for (u64 cell = first; cell < first + Lanes; ++cell) {
      u64* words = sums + layout.word_of(first_frame + row, cell);
      if (output != nullptr)
        output[(row * layout.cells) + cell] =
            layout.words() == 1 ? *words : std::bit_cast<u64>(ExactSum{words}.value());
      for (u32 word = 0; word < layout.words(); ++word) words[word] = 0;
    }
  }
};

}  // namespace sluice
