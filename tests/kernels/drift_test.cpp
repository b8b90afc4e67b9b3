// The drift search's tree and its choice of the best path, against plain loops along straight lines.
#include "sluice/kernels/drift/drift_paths.hpp"
#include "sluice/kernels/drift/drift_tree.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Of the samples nearest to a line, scaled for holes. It is in float, so that the same paths tie as in the kernel.
float plain_path_sum(const SeriesArray& spectra, u64 span, u64 channel, i64 drift) {
  float sum = 0;
  float count = 0;
  for (u64 frame = 0; frame < spectra.length; ++frame) {
    const Real moved = static_cast<Real>(drift * static_cast<i64>(frame)) / static_cast<Real>(span - 1);
    const Real value = spectra.at(0, frame, channel + static_cast<i64>(std::floor(moved + 0.5L)));
    if (std::isnan(value)) continue;
    sum += static_cast<float>(value);
    ++count;
  }
  return sum * std::sqrt(static_cast<float>(span) / count);
}

// The best sum from a channel, and its drift. Of equals the least drift wins, and then the negative one.
std::pair<float, i64> plain_best_path(const SeriesArray& spectra, u64 span, u64 channel, i64 least, i64 most) {
  std::pair<float, i64> best(-INFINITY, 0);
  for (i64 size = least; size <= most; ++size) {
    for (const i64 drift : {-size, size}) {
      if (channel + drift >= spectra.inner) continue;
      const float sum = plain_path_sum(spectra, span, channel, drift);
      if (sum > best.first) best = {sum, drift};
    }
  }
  return best;
}

TEST_P(Kernel, BestDrifts) {
  for_cases([](KernelCase& test) {
    const u64 span = test.between(2, 16);  // longer paths are not quite straight
    const u64 channels = test.between(1, 300);
    const u64 most = test.size_up_to(25);
    const auto fastest = static_cast<i64>(most);
    const auto slowest = static_cast<i64>(test.one_in(2) ? 0 : test.between(0, most));
    const SampleType type = test.one_in(2) ? SampleType::float32 : test.any_type();
    SeriesArray spectra{1, test.one_in(3) ? test.between(1, span) : span, channels};
    spectra.values = test.numbers_and_nans(type, spectra.size(), 3);

    const TrackSums sums(plan_drift_tree(span, most), span, channels + (2 * most), test.between(40, 300));
    std::byte* scratch = test.scratch(sums.scratch_bytes());
    run_grid(test.queue(), {span, channels + (2 * most)},
             SpanToRows{test.upload(type, spectra.values).samples(), 0, spectra.length, channels, most,
                        sums.input(test.queue(), scratch)});
    const DeviceArray values = test.output(SampleType::float32, channels);
    const DeviceArray drifts = test.output(SampleType::int32, channels);
    sums.sum(test.queue(), channels, test.upload(sums.constants()), scratch,
             [&](const TrackResults& results, u64 first, u64 count) {
               run_grid(test.queue(), {1, count},
                        PickBestDrift{results, first, channels, slowest, fastest, values.as<float>(),
                                      drifts.as<std::int32_t>()});
             });

    Values best_values;
    Values best_drifts;
    for (u64 channel = 0; channel < channels; ++channel) {
      const auto [sum, drift] = plain_best_path(spectra, span, channel, slowest, fastest);
      best_values.push_back(sum / std::sqrt(static_cast<float>(span)));
      best_drifts.push_back(static_cast<Real>(drift));
    }
    test.expect(values, best_values);
    test.expect(drifts, best_drifts);
  });
}

}  // namespace
}  // namespace sluice::test
