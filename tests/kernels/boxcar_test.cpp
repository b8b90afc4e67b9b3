// The best boxcar of each group of widths, against plain loops.
#include "sluice/kernels/boxcar/boxcar.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

struct BoxcarBank {
  std::vector<u64> widths;
  std::vector<double> variances;
  std::vector<u64> group_ends;

  explicit BoxcarBank(KernelCase& test) {
    for (u64 left = test.between(1, 7), width = 0; left > 0; --left) {
      width += test.size_up_to(25);
      widths.push_back(width);
      variances.push_back(static_cast<double>(width * test.between(1, 2)));
      if (left == 1 && test.one_in(8)) widths.back() += test.between(100, 40000);  // to beyond any shared memory
      if (left == 1 || test.one_in(3)) group_ends.push_back(widths.size());
    }
  }

  // The best S/N and the index of its width; of equals, the narrowest. A boxcar that has a NaN, or lacks frames, does
  // not count. It is in float, so that the same widths tie as in the kernel.
  [[nodiscard]] std::pair<Real, u64> plain_best(const SeriesArray& input, u64 frame, u64 group, u64 cell) const {
    std::pair<Real, u64> best(kNan, 0);
    for (u64 index = group == 0 ? 0 : group_ends[group - 1]; index < group_ends[group]; ++index) {
      const u64 width = widths[index];
      if (frame < width / 2 || width > input.length) continue;
      const Values numbers = input.numbers_in(0, frame - (width / 2), frame - (width / 2) + width, cell);
      const float ratio = static_cast<float>(sum_of(numbers)) * static_cast<float>(1 / std::sqrt(variances[index]));
      if (numbers.size() == width && !(ratio <= best.first)) best = {ratio, index};
    }
    return best;
  }
};

TEST_P(Kernel, BestBoxcars) {
  for_cases([](KernelCase& test) {
    const BoxcarBank bank(test);
    const SampleType type = test.one_in(2) ? SampleType::float32 : test.any_type();
    // The widest have several tiles across on either device.
    const u64 cells = test.one_in(8) ? test.between(257, 300) : test.size_up_to(70);
    const bool is_long = test.one_in(12);  // several tiles down in a GPU's shared memory
    SeriesArray input{1, is_long ? 20000 / cells : test.between(1, 200), cells};
    input.values = test.numbers_and_nans(type, input.size());
    const u64 frames = is_long ? input.length : test.between(1, std::min(input.length, 1 + (1500 / cells)));
    const u64 begin = test.between(0, input.length - frames);
    const u64 groups = bank.group_ends.size();
    // With room for fewer frames than there are, there are several tiles down.
    const Boxcars boxcars(bank.widths, bank.variances, bank.group_ends, cells,
                          test.between(ceil_div(frames, 3), 2 * frames), test.queue().on_gpu());
    const DeviceArray output = test.output(SampleType::float32, frames * groups * cells);
    const DeviceArray winners = test.output(SampleType::uint8, output.count);
    boxcars.run(test.queue(),
                {test.upload(type, input.values).samples(), input.length, begin, begin + frames, output.as<float>(),
                 winners.as<std::uint8_t>()},
                test.upload(boxcars.constants()), test.scratch_for_each_thread(boxcars.scratch_bytes()));

    Values ratios;
    Values indices;
    Values found_indices = test.download(winners);
    for_each_index(frames, groups, cells, [&](u64 frame, u64 group, u64 cell) {
      const auto [ratio, index] = bank.plain_best(input, begin + frame, group, cell);
      if (std::isnan(ratio)) found_indices[ratios.size()] = 0;  // a NaN has no width
      ratios.push_back(ratio);
      indices.push_back(static_cast<Real>(index));
    });
    test.expect(output, ratios);
    test.expect(found_indices, indices);
  });
}

}  // namespace
}  // namespace sluice::test
