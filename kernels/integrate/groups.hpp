// A long sum is a tree: groups of samples, groups of those groups, and so on. One Op does any level of it.
#pragma once

#include <cmath>
#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// One level. Its items, and its groups, which are the next level's items, are numbered from the stream's start.
struct TreeLevel {
  u64 items;   // in one sum
  u64 span;    // the most items in a group
  u64 groups;  // in one sum

  [[nodiscard]] u64 group_of(u64 item) const { return (item / items * groups) + (item % items / span); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 first_item_of(u64 group) const {
    return (group / groups * items) + (group % groups * span);
  }
};

// In memory, a row of these is four rows of numbers.
template <class Real, u32 Lanes>
struct PartialSums {
  static constexpr u64 kNumbers = 4;

  PerLane<Real, Lanes> sums{};
  PerLane<Real, Lanes> errors{};
  PerLane<Real, Lanes> samples{};
  PerLane<Real, Lanes> masked{};

  SLUICE_HOST_DEVICE static PartialSums load(const Real* from, u64 columns) {
    PartialSums partial;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      partial.sums[lane] = from[lane];
      partial.errors[lane] = from[columns + lane];
      partial.samples[lane] = from[(2 * columns) + lane];
      partial.masked[lane] = from[(3 * columns) + lane];
    }
    return partial;
  }

  SLUICE_HOST_DEVICE void save(Real* to, u64 columns) const {
    store(sums, to);
    store(errors, to + columns);
    store(samples, to + (2 * columns));
    store(masked, to + (3 * columns));
  }

  SLUICE_HOST_DEVICE void add_samples(PerLane<Real, Lanes> values, bool compensated) {
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const bool is_number = !std::isnan(values[lane]);
      samples[lane] += 1;
      masked[lane] += is_number ? Real{0} : Real{1};
      values[lane] = is_number ? values[lane] : Real{0};
    }
    add_terms(values, compensated);
  }

  SLUICE_HOST_DEVICE void add(const PartialSums& other, bool compensated) {
    add_terms(other.sums, compensated);
    for (u32 lane = 0; lane < Lanes; ++lane) {
      errors[lane] += other.errors[lane];
      samples[lane] += other.samples[lane];
      masked[lane] += other.masked[lane];
    }
  }

  // If it `fills`, a masked sample counts as the mean of the others, so that it leaves no dip.
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> totals(bool fills) const {
    PerLane<Real, Lanes> result;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Real error = std::isnan(errors[lane]) ? Real{0} : errors[lane];  // an infinite sum has none
      const Real counted = samples[lane] - masked[lane];
      const bool exists = fills ? counted > 0 : masked[lane] == 0 && counted > 0;
      result[lane] = exists ? (sums[lane] + error) * (samples[lane] / counted) : std::numeric_limits<Real>::quiet_NaN();
    }
    return result;
  }

 private:
  SLUICE_HOST_DEVICE void add_terms(const PerLane<Real, Lanes>& terms, bool compensated) {
    if (!compensated) {
      for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] += terms[lane];
      return;
    }
    for (u32 lane = 0; lane < Lanes; ++lane) {  // Knuth's two-sum: what rounding loses, exactly
      const Real sum = sums[lane] + terms[lane];
      const Real term_kept = sum - sums[lane];
      errors[lane] += (sums[lane] - (sum - term_kept)) + (terms[lane] - term_kept);
      sums[lane] = sum;
    }
  }
};

// Row r adds those items of group first_group + r that are in [begin, end), in order.
template <class Real>
struct AddGroups {
  TreeLevel level;
  u64 columns;
  bool compensated;
  bool fills;
  u64 begin;
  u64 end;
  u64 first_group;
  // The items from `begin` on: samples at the first level, and partial sums after it.
  AnySamples samples;
  const Real* partials;
  u64 groups_between_skips;  // the samples that no sum takes come after every so many groups
  u64 skip;
  const Real* carry;  // of the items before `begin`, in its group
  Real* to;
  bool gives_totals;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    using Sums = PartialSums<Real, Lanes>;
    const u64 group = first_group + row;
    const u64 group_begin = level.first_item_of(group);
    const u64 first = std::max(group_begin, begin) - begin;
    const u64 last = std::min(level.first_item_of(group + 1), end) - begin;
    Sums sums = group_begin < begin ? Sums::load(carry + column, columns) : Sums{};
    if (partials != nullptr) {
      for (u64 item = first; item < last; ++item)
        sums.add(Sums::load(partials + (item * Sums::kNumbers * columns) + column, columns), compensated);
    } else {
      const u64 skipped = skip == 0 ? 0 : group / groups_between_skips * skip;
      for (u64 item = first; item < last; ++item)
        sums.add_samples(samples.load<Real, Lanes>(((item + skipped) * columns) + column), compensated);
    }
    if (gives_totals) return store(sums.totals(fills), to + (row * columns) + column);
    sums.save(to + (row * Sums::kNumbers * columns) + column, columns);
  }
};

template <class Real>
struct ClearSums {
  Real* numbers;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    store(PerLane<Real, Lanes>{}, numbers + column);
  }
};

}  // namespace sluice
