// Histograms of records, against plain loops.
#include "sluice/kernels/bin_points/bin_points.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// The columns are the axes, a weight and a mark for cases. The last two may be unused.
PointLayout draw_point_layout(KernelCase& test) {
  PointLayout layout{.axis_count = static_cast<u32>(test.between(1, 3)),
                     .length = test.between(1, 300),
                     .open_frames = test.between(1, 3)};
  for (u32 axis = 0; axis < layout.axis_count; ++axis) {
    layout.axes[axis] = {axis, static_cast<u32>(test.between(1, 7)), -static_cast<double>(test.between(0, 9)),
                         static_cast<double>(test.between(1, 9))};
    layout.cells *= layout.axes[axis].bins;
  }
  layout.columns = layout.axis_count + 2;
  if (test.one_in(2)) layout.weight_column = layout.axis_count;
  if (test.one_in(2)) std::tie(layout.case_column, layout.cells) = std::pair(layout.axis_count + 1, 2 * layout.cells);
  return layout;
}

// Adds a record to its frame's cells, or to the tally of why it has none.
void add_plainly(const PointLayout& layout, const Real* record, Real* cells, Values& tallies) {
  const auto value_in = [&](u32 column) { return column == PointLayout::kNoColumn ? 1 : record[column]; };
  bool has_nan = std::isnan(value_in(layout.weight_column) + value_in(layout.case_column));
  bool is_outside = false;
  u64 cell = 0;
  for (const PointAxis& axis : std::span(layout.axes).first(layout.axis_count)) {
    const Real value = record[axis.column];
    has_nan = has_nan || std::isnan(value);
    is_outside = is_outside || value < axis.from || value > axis.to;
    cell *= axis.bins;
    for (u32 edge = 1; edge < axis.bins; ++edge) cell += value >= (edge * axis.step()) + axis.from ? 1 : 0;
  }
  if (layout.case_column != PointLayout::kNoColumn) cell = (2 * cell) + (record[layout.case_column] != 0 ? 0 : 1);
  if (has_nan || is_outside) {
    ++tallies[has_nan ? kPointsWithNan : kPointsOutside];
  } else {
    cells[cell] += value_in(layout.weight_column);
  }
}

TEST_P(Kernel, BinnedPoints) {
  for_cases([](KernelCase& test) {
    const PointLayout layout = draw_point_layout(test);
    const SampleType type = test.any_type();
    const u64 first_frame = test.between(0, 9);
    const u64 count = layout.open_frames * layout.length;
    const Values records = test.numbers_and_nans(type, count * layout.columns, is_float(type) ? 5 : 3);
    const DeviceArray sums = test.counters(layout.open_frames * layout.cells * layout.words());
    const DeviceArray tallies = test.counters(kPointTallies);
    const DeviceArray fault = test.counters();
    const DeviceArray output =
        test.output(layout.words() == 1 ? SampleType::int64 : SampleType::float64, layout.open_frames * layout.cells);
    run_grid(test.queue(), {1, count},
             AddPoints{layout, test.upload(type, records).samples(), first_frame * layout.length, sums.as<u64>(),
                       tallies.as<u64>(), fault.as<u32>()});
    run_grid(test.queue(), {layout.open_frames, layout.cells},
             TakeSums{layout, first_frame, sums.as<u64>(), output.as<u64>()});

    Values expected(output.count);
    Values expected_tallies(kPointTallies);
    for (u64 record = 0; record < count; ++record)
      add_plainly(layout, &records[record * layout.columns], &expected[record / layout.length * layout.cells],
                  expected_tallies);
    test.expect(output, expected);
    test.expect(tallies, expected_tallies);
    test.expect(fault, {0});
    test.expect(sums, Values(sums.count));
  });
}

}  // namespace
}  // namespace sluice::test
