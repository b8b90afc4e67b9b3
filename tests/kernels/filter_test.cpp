// Measured offsets, against plain loops.
#include "sluice/kernels/filter/offsets.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Random samples, the arithmetic to filter them in, and a type for the results, which may be too narrow for them.
struct FilterCase {
  SampleType type;
  SeriesArray input;
  AnySamples samples;
  Arithmetic arithmetic = Arithmetic::real;
  SampleType result_type = SampleType::float64;

  FilterCase(KernelCase& test, u64 length, u64 bits)
      : type(test.any_type()), input{test.size_up_to(3), length, test.size_up_to(40)} {
    input.values = test.numbers_and_nans(type, input.size(), is_float(type) ? 7 : bits);
    samples = test.upload(type, input.values).samples();
    if (is_float(type)) return;
    arithmetic = arithmetic_for((8 * size_of(type)) + 14 + (test.one_in(4) ? 32 : 0));
    result_type = static_cast<SampleType>(test.between(0, 7));
  }

  // Runs `launch(results)`, and expects these values, clamped to the results' type, and a count of those that were.
  template <class Value, class Launch>
  void expect(KernelCase& test, Values expected, const Launch& launch, Real tolerance = 0) const {
    const DeviceArray output = test.output(result_type, expected.size());
    const DeviceArray clamped = test.counters();
    launch(Results<Value>(result_type, output.data, clamped.as<u64>()));
    const Real count = clamp(expected);
    test.expect(output, expected, is_float(type) ? tolerance : 0);
    test.expect(clamped, {count});
  }

  Real clamp(Values& values) const {
    const auto [lowest, highest] = visit_sample_type(result_type, []<class T>(T) {
      return std::pair<Real, Real>(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
    });
    Real count = 0;
    for (Real& value : values) {
      count += value < lowest || value > highest ? 1 : 0;
      value = std::clamp(value, lowest, highest);
    }
    return count;
  }
};

template <class Value>
const Value* upload_as(KernelCase& test, const Values& values) {
  return test.upload_items(std::vector<Value>(values.begin(), values.end()));
}

// An offset is the mean of a group of tiles, or if it is tracked, the median of the means before it.
struct OffsetPlan {
  u64 tile;
  u64 group;
  u64 groups;
  bool tracked;
  Rounding rounding;
  u64 first_index;
  Real above = -1e9;
  Real below = 1e9;

  [[nodiscard]] u64 span() const { return tile * group; }
};

Real plain_offset(const FilterCase& filter, const OffsetPlan& plan, u64 row, u64 group, u64 series) {
  const auto mean_of = [&](u64 index) {
    Values kept = filter.input.numbers_in(row, index * plan.span(), (index + 1) * plan.span(), series);
    std::erase_if(kept, [&](Real value) { return value <= plan.above || value >= plan.below; });
    const auto count = static_cast<Real>(kept.size());
    if (is_float(filter.type)) return sum_of(kept) / count;
    return kept.empty() ? 0 : std::floor(sum_of(kept) * kWholeCount / count) / kWholeCount;
  };
  if (!plan.tracked) return mean_of(group);
  Values means;
  for (u64 earlier = 0; earlier < kTrackedTiles; ++earlier)
    means.push_back(mean_of(saturating_sub(group, kTrackedTiles) + earlier));
  std::erase_if(means, [](Real mean) { return std::isnan(mean); });
  return means.empty() ? kNan : middle_of(means).first;
}

Values less_plain_offsets(const FilterCase& filter, const OffsetPlan& plan, u64 begin) {
  const SeriesArray& input = filter.input;
  const SeriesArray offsets{input.outer, plan.groups, input.inner,
                            tabulate(input.outer, plan.groups, input.inner, [&](u64 row, u64 group, u64 series) {
                              return plain_offset(filter, plan, row, group, series);
                            })};
  return tabulate(input.outer, input.length - begin, input.inner, [&](u64 row, u64 at, u64 series) {
    const Real sample = input.at(row, begin + at, series);
    const Real offset = offsets.at(row, (begin + at) / plan.span(), series);
    const auto index = static_cast<Real>(plan.first_index + begin + at);
    if (is_float(filter.type)) return sample - offset;
    if (plan.rounding == Rounding::nearest) return sample - std::floor(offset + 0.5L);
    return sample - (std::floor((index + 1) * offset) - std::floor(index * offset));
  });
}

template <class Value>
const Wide<Value>* measure_offsets(KernelCase& test, const FilterCase& filter, const OffsetPlan& plan) {
  const SeriesArray& input = filter.input;
  const Tiles tiles{input.length, input.inner, plan.tile, ceil_div(input.length, plan.tile)};
  const Grid of_groups{input.outer, plan.groups * input.inner};
  auto* sums = test.scratch_for<TileSum<Value>>(input.outer * tiles.count * input.inner);
  auto* means = test.scratch_for<Wide<Value>>(of_groups.rows * of_groups.columns);
  auto* medians = test.scratch_for<Wide<Value>>(of_groups.rows * of_groups.columns);
  const auto if_empty = static_cast<Wide<Value>>(is_float(filter.type) ? kNan : 0);
  run_grid(test.queue(), {input.outer, tiles.count * input.inner},
           EachLane<SumTile<Value>>{
               {filter.samples, tiles, static_cast<Value>(plan.above), static_cast<Value>(plan.below), sums}});
  run_grid(test.queue(), of_groups,
           EachLane<MeanOfTiles<Value>>{{sums, tiles, plan.group, plan.groups, if_empty, means}});
  if (!plan.tracked) return means;
  run_grid(test.queue(), of_groups,
           EachLane<MedianOfEarlier<Value>>{{means, of_groups.columns, of_groups.columns, input.inner, medians}});
  return medians;
}

TEST_P(Kernel, MeasuredOffsets) {
  for_cases([](KernelCase& test) {
    const bool tracked = test.one_in(2);
    OffsetPlan plan{test.size_up_to(tracked ? 6 : 40),
                    test.between(1, 3),
                    test.between(1, 4) + (tracked ? kTrackedTiles - 1 : 0),
                    tracked,
                    test.one_in(2) ? Rounding::nearest : Rounding::spread,
                    test.between(0, 1U << 20U)};
    if (test.one_in(2)) std::tie(plan.above, plan.below) = std::pair(-20, 100);
    const FilterCase filter(test, (plan.groups * plan.span()) - test.between(0, plan.span() - 1),
                            test.one_in(2) ? 7 : 20);
    const SeriesArray& input = filter.input;
    const u64 begin = test.between(0, input.length - 1);
    visit_arithmetic(filter.arithmetic, [&]<class Value>(Value) {
      const auto launch = [&](const Results<Value>& results) {
        const SubtractOffsets<Value> subtract{filter.samples,
                                              {input.length, input.inner, plan.span(), plan.groups},
                                              begin,
                                              plan.first_index,
                                              measure_offsets<Value>(test, filter, plan),
                                              plan.rounding,
                                              results};
        run_grid(test.queue(), {input.outer, subtract.columns()}, subtract);
      };
      filter.expect<Value>(test, less_plain_offsets(filter, plan, begin), launch, 1e-12);
    });
  });
}

}  // namespace
}  // namespace sluice::test
