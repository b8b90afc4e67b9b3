// A long sum is a tree: groups of samples, groups of those groups, and so on. AddGroups does any level of it.
#pragma once

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/device/lane_reader.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/integrate/partial_sums.hpp"

namespace sluice {

// One level. Its items, and its groups, which are the next level's items, are numbered from the stream's start.
struct TreeLevel {
  u64 items;              // in one sum
  u64 span;               // the most items in a group
  WideDivisor groups{1};  // in one sum

  struct Items {
    u64 sum;
    u64 begin;
    u64 end;
  };

  [[nodiscard]] u64 group_of(u64 item) const { return (item / items * groups.value()) + (item % items / span); }
  [[nodiscard]] SLUICE_HOST_DEVICE Items items_of(u64 group) const {
    const u64 sum = groups.value() == 1 ? group : groups.quotient(group);
    const u64 before = (group - (sum * groups.value())) * span;
    const u64 begin = (sum * items) + before;
    return {sum, begin, begin + std::min(span, items - before)};
  }
};

// The columns that one call adds up, one in each lane.
template <u32 Lanes>
struct NeighbouringColumns {
  static constexpr u32 kLanes = Lanes;
  static constexpr bool kMayBePartials = true;

  u64 first;

  SLUICE_HOST_DEVICE u64 operator[](u32 lane) const { return first + lane; }
  // Counted from the group's first sample.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 sample_of(u32 lane) const { return first + lane; }
};

// How a sample of 8 or 16 bits is held: each has a register on a GPU, and a CPU widens bytes as it adds them.
#ifdef __CUDA_ARCH__
template <class T>
using NarrowLane = std::int32_t;
#else
template <class T>
using NarrowLane = std::conditional_t<sizeof(T) == 1, T, std::int32_t>;
#endif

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
  u64 end_group;  // of those that are finished
  bool carries;   // whether the next has begun
  // The items from `begin` on: samples at the first level, and partial sums after it.
  LaneReader samples;
  bool rows_share_levels;  // of their steps
  const Real* partials;
  bool adds_as_integers;           // since no sum of a group's samples would be rounded
  WideDivisor sums_between_skips;  // the samples that no sum takes come after every so many sums
  u64 skip;
  Real* carry;  // of the items before `begin`, in its group
  Real* to;
  bool gives_totals;

  [[nodiscard]] u64 rows() const { return std::max<u64>(end_group - first_group, carries ? 1 : 0); }

  [[nodiscard]] bool has_steps() const { return partials == nullptr && samples.has_steps(); }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 skipped_before(u64 sum) const {
    return skip == 0 ? 0 : sums_between_skips.quotient(sum) * skip;
  }

  template <u32 Lanes>
  void run(u64 row, u64 column) const {
    const NeighbouringColumns<Lanes> own{column};
    has_steps() ? add_row<true>(row, own) : add_row<false>(row, own);
  }

  // The first row reads the carry, so it also writes the next.
  template <bool kHasSteps, class Columns>
  SLUICE_HOST_DEVICE void add_row(u64 row, const Columns& own) const {
    const u64 row_numbers = PartialSums<Real, 1>::kNumbers * columns;
    for (u64 group = first_group + row;; group = end_group) {
      const PartialSums<Real, Columns::kLanes> sums = add_group<kHasSteps>(group, own);
      if (group != end_group && gives_totals) {
        const PerLane<Real, Columns::kLanes> totals = sums.totals(fills);
        for (u32 lane = 0; lane < Columns::kLanes; ++lane) to[(row * columns) + own[lane]] = totals[lane];
      } else {
        sums.save(group == end_group ? carry : to + (row * row_numbers), columns, own);
      }
      if (row != 0 || !carries || group == end_group) return;
    }
  }

 private:
  template <bool kHasSteps, class Columns>
  [[nodiscard]] SLUICE_HOST_DEVICE PartialSums<Real, Columns::kLanes> add_group(u64 group, const Columns& own) const {
    using Sums = PartialSums<Real, Columns::kLanes>;
    const TreeLevel::Items items = level.items_of(group);
    const u64 first = std::max(items.begin, begin) - begin;
    const auto count = static_cast<u32>(std::min(items.end, end) - begin - first);
    Sums sums = items.begin < begin ? Sums::load(carry, columns, own) : Sums{};
    if (!kHasSteps && Columns::kMayBePartials && partials != nullptr) {
      const u64 row_numbers = Sums::kNumbers * columns;
      const Real* from = partials + (first * row_numbers);
      in_batches<Sums>(
          count, [&](u32 item) { return Sums::load(from + (item * row_numbers), columns, own); },
          [&](const Sums& item) { sums.add(item, compensated); });
      return sums;
    }
    const u64 element = (first + skipped_before(items.sum)) * columns;
    kHasSteps ? add_stepped_samples(element, count, own, sums) : add_stored_samples(element, count, own, sums);
    sums.count_samples(count);
    return sums;
  }

  template <class Columns, class Sums>
  SLUICE_HOST_DEVICE void add_stored_samples(u64 element, u32 count, const Columns& own, Sums& sums) const {
    const auto add = [&]<class T>(T) {
      add_samples(reinterpret_cast<const T*>(samples.data) + element, count, own, sums);
    };
    switch (adds_as_integers || samples.stored() >= SampleType::int32 ? samples.stored() : SampleType::int64) {
      case SampleType::int8: add(std::int8_t{}); break;
      case SampleType::uint8: add(std::uint8_t{}); break;
      case SampleType::int16: add(std::int16_t{}); break;
      case SampleType::uint16: add(std::uint16_t{}); break;
      case SampleType::int32: add(std::int32_t{}); break;
      case SampleType::float32: add(float{}); break;
      case SampleType::float64: add(double{}); break;
      default: add_rare_samples(element, count, own, sums);
    }
  }

  template <class Columns, class Sums>
  SLUICE_HOST_DEVICE void add_stepped_samples(u64 element, u32 count, const Columns& own, Sums& sums) const {
    constexpr u32 kLanes = Columns::kLanes;
    constexpr u32 kRows = kLanes == 1 ? 8 : 4;
    for (u32 item = 0; item < count; item += kRows, element += kRows * columns) {
      const u32 rows = std::min(count - item, u32{kRows});
      // Rows past the last repeat it, so that all loads can be in flight.
      const auto offset_of = [&](u32 index) {
        return (std::min(index / kLanes, rows - 1) * columns) + own.sample_of(index % kLanes);
      };
      PerLane<float, kRows * kLanes> batch;
      if (kLanes == 1 && columns == 1) {
        batch = samples.load<float, kRows * kLanes>(element, rows);
      } else {
        batch = samples.before_steps().gather<float, kRows * kLanes>(element, offset_of);
        rows_share_levels ? samples.take_steps(batch, element, [&](u32 index) { return own.sample_of(index % kLanes); })
                          : samples.take_steps(batch, element, offset_of);
      }
      for (u32 row = 0; row < kRows; ++row) {
        PerLane<float, kLanes> values;
        for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = batch[(row * kLanes) + lane];
        if (row < rows) sums.add_samples(cast_lanes<Real>(values), compensated);
      }
    }
  }

  // A GPU thread loads several items before it adds any, or it would wait for each. Zeros fill the last batch.
  template <class Item, class Load, class Add>
  SLUICE_HOST_DEVICE static void in_batches(u32 count, const Load& load, const Add& add) {
#ifdef __CUDA_ARCH__
    constexpr u32 kBatch = std::clamp<u32>(64 / sizeof(Item), 4, 16);
#pragma unroll 1
    for (u32 item = 0; item < count; item += kBatch) {
      Item batch[kBatch];
#pragma unroll
      for (u32 next = 0; next < kBatch; ++next) batch[next] = item + next < count ? load(item + next) : Item{};
#pragma unroll
      for (const Item& loaded : batch) add(loaded);
    }
#else
    for (u32 item = 0; item < count; ++item) add(load(item));
#endif
  }

  template <class T, class Columns, class Sums>
  SLUICE_HOST_DEVICE void add_samples(const T* from, u32 count, const Columns& own, Sums& sums) const {
    constexpr u32 kLanes = Columns::kLanes;
    using Row = PerLane<std::conditional_t<sizeof(T) <= 2, NarrowLane<T>, Real>, kLanes>;
    PerLane<std::int32_t, kLanes> whole{};
    const auto add = [&](const Row& row) {
      if constexpr (sizeof(T) <= 2) {
        for (u32 lane = 0; lane < kLanes; ++lane) whole[lane] += row[lane];
      } else {
        sums.add_samples(row, compensated);
      }
    };
    if (kLanes == 1 && columns == 1) {
      for_each_in_series(from, count, [&](T sample) { add(Row{static_cast<typename Row::value_type>(+sample)}); });
    } else {
      in_batches<Row>(
          count,
          [&](u32 item) {
            const T* row = from + (item * columns);
            if constexpr (kLanes > 1) prefetch(row + own[0], kPrefetchBytes, kLanes * sizeof(T));
            Row values;
            for (u32 lane = 0; lane < kLanes; ++lane)
              values[lane] = static_cast<typename Row::value_type>(+row[own.sample_of(lane)]);
            return values;
          },
          add);
    }
    if constexpr (sizeof(T) <= 2) {
      for (u32 lane = 0; lane < kLanes; ++lane) sums.sums[lane] += static_cast<Real>(whole[lane]);
    }
  }

  // Neighbouring threads of a GPU are a group apart, so each loads whole vectors.
  template <class T, class Visit>
  SLUICE_HOST_DEVICE static void for_each_in_series(const T* from, u32 count, const Visit& visit) {
    u32 item = 0;
#ifdef __CUDA_ARCH__
    constexpr u32 kRun = sizeof(T) == 8 ? 8 : 16;
#pragma unroll 1
    for (; item < count; item += kRun) {
      PerLane<T, kRun> run = load_vector<kRun>(from + item, min(count - item, kRun));
      if (count - item < kRun) {
#pragma unroll
        for (u32 next = 1; next < kRun; ++next) run[next] = item + next < count ? run[next] : T{};
      }
#pragma unroll
      for (const T sample : run) visit(sample);
    }
#else
    for (; item < count; ++item) visit(from[item]);
#endif
  }

  template <class Columns, class Sums>
  SLUICE_HOST_DEVICE void add_rare_samples(u64 element, u32 count, const Columns& own, Sums& sums) const {
    for (u32 item = 0; item < count; ++item, element += columns) {
      PerLane<Real, Columns::kLanes> values;
      if constexpr (std::is_same_v<Columns, NeighbouringColumns<Columns::kLanes>>) {
        values = samples.before_steps().load<Real, Columns::kLanes>(element + own[0]);
      } else {
        for (u32 lane = 0; lane < Columns::kLanes; ++lane)
          values[lane] = samples.before_steps().at<Real>(element + own.sample_of(lane));
      }
      sums.add_samples(values, compensated);
    }
  }

  static constexpr u64 kPrefetchBytes = 256;
};

template <class Real>
void add_groups_on_gpu(const Queue& queue, const AddGroups<Real>& add);

template <class Real>
struct ClearSums {
  Real* numbers;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    store(PerLane<Real, Lanes>{}, numbers + column);
  }
};

}  // namespace sluice
