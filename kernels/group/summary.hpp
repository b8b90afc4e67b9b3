// What is reported of a group, and the arithmetic that gives it. All sums are of integers, so they do not depend on the
// order in which a GPU's threads or the CPU's sweep come upon the members.
#pragma once

#include "sluice/kernels/base/number.hpp"
#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/group/links.hpp"

namespace sluice {

struct GroupSummary {
  Number value;
  Number sum;
  u64 frame;  // of the greatest member
  u64 first;
  u64 last;
  u32 cell;
  u32 size;
  u64 channels;
  std::array<double, 1 + kMostGroupedAxes> centroid;  // time, then the axes as Links has them
};

struct GroupRule {
  Links links;
  SeriesLayout channels;  // gives a cell's channel
  u64 min_size = 1;
  u64 min_channels = 1;
  u64 max_length = 1;
  bool real_weights = false;

  [[nodiscard]] SLUICE_HOST_DEVICE bool accepts(u64 size, u64 channel_count) const {
    return size >= min_size && channel_count >= min_channels;
  }
};

// These are unsigned so that absurd sums wrap, the same way everywhere.
struct GroupTotals {
  u128 sum;
  u128 weight;
  std::array<u128, 1 + kMostGroupedAxes> moments;  // about the greatest member
};

// The bits of a real weight without its sign, which are in the order of its size.
SLUICE_HOST_DEVICE inline u64 magnitude_bits(const Number& weight) {
  return static_cast<u64>(weight.integer) & (kUnbounded >> 1U);
}

inline constexpr u64 kLeastInfiniteBits = u64{0x7ff} << 52U;

// Adds up the members of one group. Real weights become integers, of which the largest has 62 bits.
class GroupScales {
 public:
  // `largest` is the greatest magnitude_bits() of the weights, and must be finite.
  SLUICE_HOST_DEVICE GroupScales(const GroupRule& rule, u64 largest, u64 peak_frame, u32 peak_cell)
      : rule_(rule),
        exponent_(std::max<u64>(largest >> 52U, 62) - 61),
        peak_frame_(peak_frame),
        peak_place_(rule.links.place_of(peak_cell)) {}

  // `add(total, amount)` must do `total += amount`.
  template <class Add>
  SLUICE_HOST_DEVICE void weigh(const Number& weight, u64 frame, u32 cell, GroupTotals& totals, const Add& add) const {
    const i128 whole =
        rule_.real_weights
            ? static_cast<i64>(std::bit_cast<double>(static_cast<u64>(weight.integer)) * power_of_two(2046 - exponent_))
            : weight.integer;
    const u128 size = magnitude_of(static_cast<u128>(whole));
    const auto add_moment = [&](u32 moment, i64 offset) {
      add(totals.moments[moment], size * static_cast<u128>(i128{offset}));
    };
    add(totals.sum, static_cast<u128>(whole));
    add(totals.weight, size);
    add_moment(0, static_cast<i64>(frame - peak_frame_));
    const Links::Place place = rule_.links.place_of(cell);
    for (u32 axis = 0; axis < rule_.links.rank; ++axis)
      add_moment(1 + axis, rule_.links.offset_on(axis, peak_place_[axis], place[axis]));
  }

  // Sets `sum` and `centroid`. With no weight at all, that is the greatest member's place.
  SLUICE_HOST_DEVICE void read_off(const GroupTotals& totals, GroupSummary& summary) const {
    summary.sum.integer = rule_.real_weights ? number(real_of(totals.sum) * power_of_two(exponent_)).integer
                                             : static_cast<i128>(totals.sum);
    const double weight = totals.weight == 0 ? 1 : real_of(totals.weight);
    summary.centroid[0] = static_cast<double>(peak_frame_) + (real_of(totals.moments[0]) / weight);
    for (u32 axis = 0; axis < rule_.links.rank; ++axis) {
      const double length = rule_.links.axes[axis].length.value();
      double index = peak_place_[axis] + (real_of(totals.moments[1 + axis]) / weight);
      if (rule_.links.axes[axis].wraps) index += index < -0.5 ? length : index >= length - 0.5 ? -length : 0;
      summary.centroid[1 + axis] = index;
    }
  }

 private:
  SLUICE_HOST_DEVICE static double power_of_two(u64 biased_exponent) {
    return std::bit_cast<double>(biased_exponent << 52U);
  }
  SLUICE_HOST_DEVICE static u128 magnitude_of(u128 total) { return static_cast<i128>(total) < 0 ? 0 - total : total; }
  SLUICE_HOST_DEVICE static double real_of(u128 total) {
    const u128 size = magnitude_of(total);
    const double real =
        (static_cast<double>(static_cast<u64>(size >> 64U)) * 0x1p64) + static_cast<double>(static_cast<u64>(size));
    return size == total ? real : -real;
  }

  const GroupRule& rule_;
  u64 exponent_;  // of one count, with a double's bias
  u64 peak_frame_;
  Links::Place peak_place_;
};

}  // namespace sluice
