// Offsets measured on the samples, against plain loops.
#include "sluice/kernels/noise/offsets.hpp"

#include "tests/reference/arrays.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

Real plain_offset(const SeriesArray& input, const OffsetJob& job, u64 row, u64 tile, u64 series) {
  const auto mean_of = [&](u64 index) {
    Values kept = input.numbers_in(row, index * job.tiling.tile, (index + 1) * job.tiling.tile, series);
    std::erase_if(kept, [&](Real value) { return value <= job.cuts.above || value >= job.cuts.below; });
    const auto count = static_cast<Real>(kept.size());
    if (job.arithmetic == ValueType::float64) return sum_of(kept) / count;
    if (kept.empty()) return Real{0};
    const Real whole = std::floor(sum_of(kept) / count);
    return whole + (std::floor((sum_of(kept) - (whole * count)) * kWholeCount / count) / kWholeCount);
  };
  if (job.source != OffsetFrom::earlier_tiles) return mean_of(job.source == OffsetFrom::own_tile ? tile : 0);
  Values means;
  for (u64 earlier = 0; earlier < kTrackedTiles; ++earlier)
    means.push_back(mean_of(saturating_sub(tile, kTrackedTiles) + earlier));
  std::erase_if(means, [](Real mean) { return std::isnan(mean); });
  return means.empty() ? kNan : middle_of(means).first;
}

Values less_plain_offsets(const SeriesArray& input, const OffsetJob& job) {
  const u64 tiles = job.tiling.tiles();
  const SeriesArray offsets{input.outer, tiles, input.inner,
                            tabulate(input.outer, tiles, input.inner, [&](u64 row, u64 tile, u64 series) {
                              return plain_offset(input, job, row, tile, series);
                            })};
  return tabulate(input.outer, input.length - job.begin, input.inner, [&](u64 row, u64 at, u64 series) {
    const Real sample = input.at(row, job.begin + at, series);
    const Real offset = offsets.at(row, (job.begin + at) / job.tiling.tile, series);
    if (job.arithmetic == ValueType::float64) return sample - offset;
    if (job.rounding == Rounding::nearest) return sample - std::floor(offset + 0.5L);
    const auto index = static_cast<Real>(job.first_index + job.begin + at);
    const Real fraction = offset - std::floor(offset);
    return sample - std::floor(offset) - (std::floor((index + 1) * fraction) - std::floor(index * fraction));
  });
}

TEST_P(Kernel, MeasuredOffsets) {
  for_cases([](KernelCase& test) {
    OffsetJob job{.source = static_cast<OffsetFrom>(test.between(0, 2)),
                  .if_empty = NAN,
                  .rounding = test.one_in(2) ? Rounding::nearest : Rounding::spread,
                  .first_index = test.between(0, 1U << 20U)};
    if (test.one_in(2)) job.cuts = {-20, 100};
    const bool tracks = job.source == OffsetFrom::earlier_tiles;
    const u64 tile = test.size_up_to(tracks ? 40 : 1200);
    const u64 length = (tile * (tracks ? kTrackedTiles : 1)) + test.between(0, 3 * tile);
    job.tiling = {test.size_up_to(length < 100 ? 40 : 3), length, 1, tile};
    job.tiling.inner = test.size_up_to(std::min<u64>(1100, 1 + (20000 / (job.tiling.outer * length))));
    job.begin = test.one_in(2) ? 0 : test.between(0, length - 1);

    SeriesArray input{job.tiling.outer, length, job.tiling.inner};
    const SampleType type = test.any_type();
    input.values = test.numbers_and_nans(type, input.size(), is_float(type) || test.one_in(2) ? 7 : 44);
    const AnySamples samples = test.upload(type, input.values).samples();
    const bool in_reals = is_float(type) || test.one_in(8);
    job.arithmetic = in_reals ? ValueType::float64 : integers_of((8 * size_of(type)) + 2);
    Values expected = less_plain_offsets(input, job);
    const DeviceArray output =
        test.output(in_reals ? SampleType::float64 : static_cast<SampleType>(test.between(0, 7)), expected.size());
    const DeviceArray clamped = test.counters();
    Carver sizes;
    subtract_offsets(nullptr, job, {}, {}, sizes);
    Carver scratch(test.scratch(sizes.used()));
    subtract_offsets(&test.queue(), job, samples, {output.type, output.data, clamped.as<u64>()}, scratch);
    test.expect(clamped, {clamp_to(output.type, expected)});
    test.expect(output, expected, in_reals ? 1e-12 : 0);
  });
}

}  // namespace
}  // namespace sluice::test
