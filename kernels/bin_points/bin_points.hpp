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

  // The value must lie on the axis.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 bin_of(double value) const {
    const double width = step();
    const u32 near = std::min(static_cast<u32>((value - from) / width), bins - 1);
    if (value < (near * width) + from) return near - 1;
    return near + 1 < bins && value >= ((near + 1) * width) + from ? near + 1 : near;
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

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    for (u64 record = first; record < first + Lanes; ++record) add(record);
  }

 private:
  SLUICE_HOST_DEVICE void add(u64 record) const {
    bool has_nan = false;
    const auto value_in = [&](u32 column) {
      const double value =
          column == PointLayout::kNoColumn ? 1 : records.at<double>((record * layout.columns) + column);
      has_nan = has_nan || std::isnan(value);
      return value;
    };
    const double weight = value_in(layout.weight_column);
    const bool is_case = value_in(layout.case_column) != 0;
    bool is_inside = true;
    u64 cell = 0;
    for (u32 number = 0; number < layout.axis_count; ++number) {
      const PointAxis& axis = layout.axes[number];
      const double value = value_in(axis.column);
      is_inside = is_inside && value >= axis.from && value <= axis.to;
      if (is_inside) cell = (cell * axis.bins) + axis.bin_of(value);
    }
    if (has_nan || !is_inside) return tally(tallies + (has_nan ? kPointsWithNan : kPointsOutside), 1);
    if (!(std::abs(weight) < ExactSum::kLimit)) {
      *fault = 1;
      return;
    }
    if (layout.case_column != PointLayout::kNoColumn) cell = (2 * cell) + (is_case ? 0 : 1);
    u64* words = sums + layout.word_of((first_record + record) / layout.length, cell);
    if (layout.words() == 1) return tally(words, 1);
    if (!ExactSum{words}.add(weight)) tally(tallies + kWeightsCut, 1);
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
