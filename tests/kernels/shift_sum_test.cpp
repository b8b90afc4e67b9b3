// Sums of shifted rows, level upon level, against plain loops.
#include "sluice/kernels/shift_sum/shift_sum.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Every row below is used, as ShiftSums asks.
SumLevel draw_level(KernelCase& test, u64 rows, u64 rows_below) {
  SumLevel level(rows);
  const u64 terms = std::max(rows, rows_below) + test.between(0, 2 * rows);
  for (u64 term = 0; term < terms; ++term) {
    const u64 below = term < rows_below ? term : test.between(0, rows_below - 1);
    level[term % rows].push_back({static_cast<u32>(below), static_cast<i64>(test.between(0, 120)) - 40});
  }
  return level;
}

// In float and in the recipe's order, since the kernels must round alike. Level 0 is the input.
float plain_shift_sum(const std::vector<SumLevel>& levels, u64 level, u64 row, i64 column, const float* input,
                      u64 pitch) {
  if (level == 0) return input[static_cast<i64>(row * pitch) + column];
  float sum = 0;
  for (const ShiftedRow& term : levels[level - 1][row])
    sum += plain_shift_sum(levels, level - 1, term.row, column + term.shift, input, pitch);
  return sum;
}

TEST_P(Kernel, ShiftSums) {
  for_cases([](KernelCase& test) {
    const u64 input_rows = test.size_up_to(20);
    std::vector<SumLevel> levels;
    for (u64 left = test.between(1, 4), below = input_rows; left > 0; --left, below = levels.back().size())
      levels.push_back(draw_level(test, test.size_up_to(9), below));
    const u64 most_columns = test.between(1, 600);
    const u64 columns = test.one_in(2) ? most_columns : test.between(1, most_columns);
    const ColumnRange read = columns_read(levels);
    const u64 pitch = most_columns + (read.most - read.least) + LevelSums::kStrip;
    std::vector<float> input;
    for (const Real value : test.numbers(SampleType::float32, input_rows * pitch))
      input.push_back(static_cast<float>(value / 7));

    const ShiftSums sums(levels, pitch, most_columns);
    const u64 rows = levels.back().size();
    const DeviceArray output = test.output(SampleType::float32, rows * sums.output_pitch());
    const float* uploaded = test.upload_items(input) - read.least;
    const auto run = [&](const u64* wanted) {
      sums.run(test.queue(), {uploaded, columns, output.as<float>(), wanted}, test.upload(sums.constants()),
               test.scratch(sums.scratch_bytes()));
      return test.download(output);
    };
    const Values untouched = test.download(output);
    EXPECT_TRUE(run(test.counters().as<u64>()) == untouched);

    const Values found = run(nullptr);
    test.expect(
        tabulate(1, rows, columns,
                 [&](u64 /*outer*/, u64 row, u64 column) { return found[(row * sums.output_pitch()) + column]; }),
        tabulate(1, rows, columns, [&](u64 /*outer*/, u64 row, u64 column) {
          return plain_shift_sum(levels, levels.size(), row, static_cast<i64>(column), input.data() - read.least,
                                 pitch);
        }));
  });
}

}  // namespace
}  // namespace sluice::test
