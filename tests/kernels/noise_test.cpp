// Moments of tiles, and what `normalize`, `detrend` and `clean` do with them, against plain loops.
#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/noise/blank_frames.hpp"
#include "sluice/kernels/noise/clean.hpp"
#include "sluice/kernels/noise/detrend.hpp"
#include "sluice/kernels/noise/standardize.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Each array is [outer][tile][inner].
struct PlainMoments {
  SeriesArray count;
  SeriesArray mean;
  SeriesArray deviation;

  PlainMoments(const SeriesArray& input, const Tiling& tiling)
      : count{input.outer, tiling.tiles(), input.inner}, mean(count), deviation(count) {
    for_each_index(input.outer, tiling.tiles(), input.inner, [&](u64 row, u64 tile, u64 series) {
      const u64 end = ((tile + 1) * tiling.tile) - tiling.lead;
      Values numbers = input.numbers_in(row, saturating_sub(end, tiling.tile), end, series);
      const Real divisor = std::max<Real>(static_cast<Real>(numbers.size()), 1);
      count.values.push_back(static_cast<Real>(numbers.size()));
      mean.values.push_back(sum_of(numbers) / divisor);
      for (Real& number : numbers) number = (number - mean.values.back()) * (number - mean.values.back());
      deviation.values.push_back(std::sqrt(sum_of(numbers) / divisor));
    });
  }

  Moments upload(KernelCase& test) const {
    const auto of = [&](const SeriesArray& array) {
      return test.upload(SampleType::float64, array.values).as<double>();
    };
    return {of(count), of(mean), of(deviation)};
  }

  void expect(KernelCase& test, const Moments& actual, Real tolerance = 1e-12) const {
    const auto at = [&](double* data) {
      return DeviceArray{SampleType::float64, reinterpret_cast<std::byte*>(data), count.size()};
    };
    test.expect(at(actual.count), count.values);
    // A mean's error goes with the deviation.
    Values means = test.download(at(actual.mean));
    Values expected = mean.values;
    means.push_back(std::ranges::max(deviation.values));
    expected.push_back(means.back());
    test.expect(means, expected, tolerance);
    test.expect(at(actual.deviation), deviation.values, tolerance);
  }
};

struct TiledSamples {
  AnySamples samples;
  Tiling tiling;
  SeriesArray input;
};

TiledSamples uploaded(KernelCase& test, SampleType type, const Tiling& tiling, const Values& values) {
  return {test.upload(type, values).samples(), tiling, {tiling.outer, tiling.length, tiling.inner, values}};
}

// Tiles may be slivers at either end.
TiledSamples draw_tiles(KernelCase& test, u64 most_tile, u64 most_tiles) {
  Tiling tiling{.tile = test.between(1, most_tile)};
  tiling.length = test.between(1, most_tiles * tiling.tile);
  tiling.outer = test.size_up_to(tiling.length < 100 ? 40 : 2);
  tiling.inner = test.size_up_to(std::min<u64>(1100, 1 + (20000 / (tiling.outer * tiling.length))));
  tiling.lead = test.between(0, tiling.tile - 1);
  const SampleType type = test.any_type();
  return uploaded(test, type, tiling, test.numbers_and_nans(type, tiling.outer * tiling.length * tiling.inner));
}

// Scratch memory for all that `take` asks for.
Carver scratch_for(KernelCase& test, const std::function<void(Carver&)>& take) {
  Carver sizes;
  take(sizes);
  return Carver(test.scratch(sizes.used()));
}

Moments measure(KernelCase& test, const TiledSamples& tiled, const LeftOut& left_out) {
  Carver scratch =
      scratch_for(test, [&](Carver& sizes) { measure_moments(nullptr, tiled.tiling, tiled.samples, left_out, sizes); });
  return measure_moments(&test.queue(), tiled.tiling, tiled.samples, left_out, scratch);
}

const double* means_of(KernelCase& test, const TiledSamples& tiled) {
  Carver scratch =
      scratch_for(test, [&](Carver& sizes) { measure_means(nullptr, tiled.tiling, tiled.samples, sizes); });
  return measure_means(&test.queue(), tiled.tiling, tiled.samples, scratch);
}

TEST_P(Kernel, MomentsLeaveOutNansAndSkippedPositions) {
  for_cases([](KernelCase& test) {
    const TiledSamples tiled = draw_tiles(test, test.one_in(2) ? 1300 : 70, 3);
    SeriesArray kept = tiled.input;
    LeftOut left_out;
    if (test.one_in(2)) {
      std::vector<std::uint8_t> skipped(kept.outer * kept.length);
      for (std::uint8_t& skips : skipped) skips = test.one_in(5) ? 1 : 0;
      for (u64 at = 0; at < kept.size(); ++at) kept.values[at] = skipped[at / kept.inner] != 0 ? kNan : kept.values[at];
      left_out.positions = test.upload_items(skipped);
    }
    PlainMoments(kept, tiled.tiling).expect(test, measure(test, tiled, left_out));
  });
}

// Short and long tiles, of few series and of many.
Tiling draw_long_tiles(KernelCase& test) {
  const u64 tile = test.between(100, test.one_in(2) ? 1000 : 10000);
  return {.length = 2 * tile, .inner = test.size_up_to(1 + (80000 / tile)), .tile = tile};
}

// Uniform noise lies within 1.8 deviations of its mean, so clipping at 4 must take the outliers and nothing else.
TEST_P(Kernel, ClippedMomentsAreThoseOfTheNoiseAlone) {
  for_cases(
      [](KernelCase& test) {
        const Tiling tiling = draw_long_tiles(test);
        const SampleType type = test.one_in(2) ? SampleType::int16 : test.float_type();
        SeriesArray noise{1, tiling.length, tiling.inner, test.numbers(type, tiling.length * tiling.inner)};
        Values samples = noise.values;
        for (u64 at = 0; at < noise.size(); ++at) {
          if (!test.one_in(30)) continue;
          samples[at] = test.one_in(4) ? -9000 : 20000;
          noise.values[at] = kNan;
        }
        PlainMoments(noise, tiling)
            .expect(test, measure(test, uploaded(test, type, tiling, samples), {Clipping()}),
                    type == SampleType::float64 ? 1e-12 : 1e-6);
      },
      12);
}

// A sample of a long tile holds next to none of these numbers, so it takes the second reading to measure them.
TEST_P(Kernel, ClippedMomentsOfAFewNumbersInALongTile) {
  for_cases(
      [](KernelCase& test) {
        const Tiling tiling{.length = 30000, .inner = test.between(1, 3), .tile = 30000};
        const Real unit = std::ldexp(1.0L, (static_cast<int>(test.between(0, 2)) * 90) - 90);
        const u64 first = test.between(0, 29000) * tiling.inner;
        SeriesArray noise{1, tiling.length, tiling.inner, Values(tiling.length * tiling.inner, kNan)};
        for (u64 at = first; at < first + (200 * tiling.inner); ++at)
          noise.values[at] = static_cast<Real>(test.between(990, 1010)) * unit;
        PlainMoments(noise, tiling)
            .expect(test, measure(test, uploaded(test, SampleType::float32, tiling, noise.values), {Clipping()}), 1e-2);
      },
      24);
}

TEST_P(Kernel, ClippedMomentsAreThoseOfOneCpuThread) {
  for_cases(
      [](KernelCase& test) {
        const Tiling tiling = draw_long_tiles(test);
        std::vector<float> samples(tiling.length * tiling.inner);
        for (float& sample : samples) sample = 1e6F / static_cast<float>(test.between(1, 100000));
        const TiledSamples tiled = uploaded(test, SampleType::float32, tiling, Values(samples.begin(), samples.end()));
        const Moments actual = measure(test, tiled, {Clipping()});

        std::vector<std::byte> memory((tiling.results() * 32) + (samples.size() / 4) + 4096);
        Carver scratch(memory.data());
        const Moments expected =
            measure_moments(open_cpu()->make_queue().get(), tiling,
                            {SampleType::float32, reinterpret_cast<std::byte*>(samples.data())}, {Clipping()}, scratch);
        for (const auto moment : {&Moments::count, &Moments::mean, &Moments::deviation}) {
          test.expect({SampleType::float64, reinterpret_cast<std::byte*>(actual.*moment), tiling.results()},
                      Values(expected.*moment, expected.*moment + tiling.results()));
        }
      },
      12);
}

// NaN if the two tiles around the position amount to under `least` samples.
Real plain_standardized(const TiledSamples& tiled, const PlainMoments& moments, double centring, double least,
                        const Index& index) {
  const u64 size = tiled.tiling.tile;
  const u64 from_centre = index[1] + tiled.tiling.lead + size - (size / 2);  // of the tile before the first
  std::array tiles{saturating_sub(from_centre / size, 1), std::min(from_centre / size, tiled.tiling.tiles() - 1)};
  std::array nearness{static_cast<Real>(size - (from_centre % size)), static_cast<Real>(from_centre % size)};
  const auto of = [&](const SeriesArray& array, u64 side) { return array.at(index[0], tiles[side], index[2]); };
  for (u64 side = 0; side < 2; ++side) {
    const bool is_constant = of(moments.count, side) > 0 && of(moments.deviation, side) == 0;
    if (is_constant && of(moments.deviation, 1 - side) > 0) tiles[side] = tiles[1 - side];
  }
  if (tiles[0] == tiles[1]) nearness = {1, 0};
  Real excess = 0;
  Real noise = 0;
  Real weights = 0;
  Real squares = 0;
  for (u64 side = 0; side < 2; ++side) {
    const Real weight = nearness[side] * of(moments.count, side);
    excess += weight * (tiled.input.at(index[0], index[1], index[2]) - (centring * of(moments.mean, side)));
    noise += weight * of(moments.deviation, of(moments.deviation, side) > 0 ? side : 1 - side);
    weights += weight;
    squares += weight * nearness[side];
  }
  if (std::isnan(excess) || weights * weights / squares < least) return kNan;
  return noise > 0 ? excess / noise : 0;
}

TEST_P(Kernel, Standardize) {
  for_cases([](KernelCase& test) {
    const TiledSamples tiled = draw_tiles(test, 70, 4);
    const Tiling& tiling = tiled.tiling;
    const PlainMoments moments(tiled.input, tiling);
    const u64 begin = test.between(0, tiling.length / 2);
    const u64 end = test.between(begin + 1, tiling.length);
    const double centring = test.one_in(3) ? 0 : 1;
    const double least = test.one_in(2) ? 0 : static_cast<double>(test.between(1, tiling.tile)) + 0.37;
    const DeviceArray output = test.output(SampleType::float32, tiling.outer * (end - begin) * tiling.inner);
    const DeviceArray unmeasured = test.counters();
    const StretchLayout stretches = StretchLayout::between_centres(tiling, begin, end);
    visit_real_type(tiled.samples.type, [&]<class T>(T) {
      Carver scratch = scratch_for(test, [&](Carver& sizes) { Standardize<T>::in(sizes, stretches, nullptr); });
      const auto standardize = Standardize<T>::in(scratch, stretches, unmeasured.as<u64>());
      const DrawLines<T> lines{tiling, tiling.tiles(), moments.upload(test), centring, least, standardize};
      run_grid(test.queue(), lines.grid(), lines);
      run_stretches(test.queue(), {stretches, tiled.samples, {output.type, output.data}}, standardize);
    });

    Real lost = 0;
    test.expect(output,
                tabulate(tiling.outer, end - begin, tiling.inner,
                         [&](u64 row, u64 at, u64 series) {
                           const Real value =
                               plain_standardized(tiled, moments, centring, least, {row, begin + at, series});
                           lost += std::isnan(value) && !std::isnan(tiled.input.at(row, begin + at, series)) ? 1 : 0;
                           return value;
                         }),
                2e-6);
    test.expect(unmeasured, {lost});
  });
}

// `means` has a NaN for each tile that is missing.
Real plain_slope(const Values& means) {
  Values whole = means;
  for (size_t tile = 0; tile + 1 < means.size(); ++tile) {
    if (std::isnan(means[tile] + means[tile + 1])) whole[tile] = whole[tile + 1] = kNan;
  }
  const size_t wholes = std::ranges::count_if(whole, [](Real mean) { return !std::isnan(mean); });
  const size_t apart = wholes > 4 ? 3 : 2;
  Values rises;
  for (size_t tile = apart; tile < whole.size(); ++tile) rises.push_back((whole[tile] - whole[tile - apart]) / apart);
  std::erase_if(rises, [](Real rise) { return std::isnan(rise); });
  if (wholes == whole.size() || rises.size() < 2) return 0;
  return std::clamp<Real>(0, std::ranges::min(rises), std::ranges::max(rises));
}

// With one more tile at either end. NaN where none of the tiles around has a number.
SeriesArray plain_running_median(const PlainMoments& moments, bool stays_centred) {
  SeriesArray medians = moments.mean;
  const u64 tiles = std::exchange(medians.length, medians.length + 2);
  medians.values = tabulate(medians.outer, medians.length, medians.inner, [&](u64 row, u64 place, u64 series) {
    const u64 tile = std::clamp<u64>(place, 1, tiles) - 1;
    const u64 reach = std::min<u64>(kMedianReach, stays_centred ? std::min(tile, tiles - 1 - tile) : kUnbounded);
    Values means(kMedianTiles, kNan);
    for (u64 other = saturating_sub(tile, reach); other <= tile + reach && other < tiles; ++other) {
      if (moments.count.at(row, other, series) > 0)
        means[other + kMedianReach - tile] = moments.mean.at(row, other, series);
    }
    const Real slope = stays_centred ? 0 : plain_slope(means);
    for (u64 index = 0; index < kMedianTiles; ++index)
      means[index] += slope * (static_cast<Real>(place + kMedianReach) - static_cast<Real>(tile + 1 + index));
    std::erase_if(means, [](Real mean) { return std::isnan(mean); });
    return means.empty() ? kNan : (middle_of(means).first + middle_of(means).second) / 2;
  });
  return medians;
}

TEST_P(Kernel, SubtractingARunningMedian) {
  for_cases([](KernelCase& test) {
    const TiledSamples tiled = draw_tiles(test, test.one_in(2) ? 3 : 30, 60);
    const Tiling& tiling = tiled.tiling;
    const bool stays_centred = test.one_in(2);
    const StretchLayout stretches = StretchLayout::between_centres(tiling, 0, tiling.length);
    const DeviceArray output = test.output(real_type_for(tiled.samples.type), tiled.input.size());
    visit_real_type(output.type, [&]<class T>(T) {
      const BaselineLevels<T> levels{test.scratch_for<T>(stretches.terms()), test.scratch_for<T>(stretches.terms())};
      const u64 columns = tiling.tiles() * tiling.inner;
      run_grid(test.queue(), {tiling.outer, columns},
               RunningMedian<T>{columns, tiling.inner, means_of(test, tiled), stays_centred, levels});
      run_stretches(test.queue(), {stretches, tiled.samples, {output.type, output.data}},
                    SubtractBaseline<T>{levels, tiling.inner, 1 / static_cast<T>(tiling.tile)});
    });

    const SeriesArray medians = plain_running_median(PlainMoments(tiled.input, tiling), stays_centred);
    const auto less_baseline = [&](u64 row, u64 at, u64 series) {
      const u64 from_centre = at + stretches.tiling.lead;
      const u64 next = from_centre / tiling.tile;
      const Real left = medians.at(row, next, series);
      const Real right = medians.at(row, next + 1, series);
      const Real share = static_cast<Real>(from_centre % tiling.tile) / static_cast<Real>(tiling.tile);
      const bool has_both = !std::isnan(left + right);
      return tiled.input.at(row, at, series) - (has_both ? std::lerp(left, right, share) : std::fmin(left, right));
    };
    test.expect(output, tabulate(tiling.outer, tiling.length, tiling.inner, less_baseline),
                output.type == SampleType::float32 ? 1e-6 : 1e-12);
  });
}

TEST_P(Kernel, PooledDeviations) {
  for_cases([](KernelCase& test) {
    const TiledSamples tiled = draw_tiles(test, 4, 12);
    const PlainMoments moments(tiled.input, tiled.tiling);
    const u64 frames = moments.count.outer * moments.count.length;
    const u64 size = test.between(1, 5);
    const Tiling batches{1, frames, tiled.tiling.inner, size, test.between(0, size - 1)};
    const Moments pooled = moments.upload(test);
    run_grid(test.queue(), {batches.tiles(), batches.inner}, PoolDeviations{batches, pooled});

    PlainMoments expected = moments;
    expected.deviation.values = tabulate(1, frames, batches.inner, [&](u64 /*row*/, u64 frame, u64 series) {
      Real squares = 0;
      Real count = 0;
      for (u64 other = 0; other < frames; ++other) {
        const Real deviation = moments.deviation.at(0, other, series);
        if ((other + batches.lead) / size != (frame + batches.lead) / size || deviation == 0) continue;
        squares += moments.count.at(0, other, series) * deviation * deviation;
        count += moments.count.at(0, other, series);
      }
      return count > 0 ? std::sqrt(squares / count) : 0;
    });
    expected.expect(test, pooled);
  });
}

TEST_P(Kernel, BlankFramesBecomeNans) {
  for_cases([](KernelCase& test) {
    const u64 frames = test.between(1, 40);
    const u64 cells = test.size_up_to(100);
    const SampleType type = test.any_type();
    Values samples(frames * cells);
    Values expected(frames * cells, kNan);
    Real blanks = static_cast<Real>(frames);
    for (u64 frame = 0; frame < frames; ++frame) {
      if (test.one_in(3)) continue;
      if (frame > 1 && test.one_in(4)) {
        std::copy_n(&samples[(frame - 1) * cells], cells, &samples[frame * cells]);
        continue;
      }
      samples[(frame * cells) + test.between(0, cells - 1)] = static_cast<Real>(1 + frame);
      std::copy_n(&samples[frame * cells], cells, &expected[frame * cells]);
      --blanks;
    }
    auto* blank = test.scratch_for<std::uint8_t>(frames);
    const DeviceArray output = test.upload(SampleType::float32, samples);
    const DeviceArray dropped = test.counters();
    run_grid(test.queue(), {frames, 1},
             FindBlankFrames{{type, test.upload(type, samples).data}, {1, frames, cells, frames}, blank});
    run_grid(test.queue(), {frames, kManySeries},
             DropBlankFrames{blank, cells, kManySeries, output.as<float>(), dropped.as<u64>()});
    test.expect(output, expected);
    test.expect(dropped, {blanks});
  });
}

// Whether a channel's mean or deviation stands out from those of the 31 around it. There is one beam.
bool plainly_stands_out(const PlainMoments& moments, u64 tile, u64 channel, double sigmas) {
  const auto of = [&](const SeriesArray& array, u64 other) { return array.at(0, tile, other); };
  if (of(moments.count, channel) < FlagChannels::kLeastSamples) return false;
  if (of(moments.deviation, channel) == 0) return true;
  const u64 channels = moments.count.inner;
  const u64 end = std::min(std::max<u64>(channel + 16, 31), channels);
  const auto median_and_scatter = [&](const SeriesArray& array) {
    Values values;
    for (u64 other = saturating_sub(end, 31); other < end; ++other) {
      if (of(moments.count, other) >= FlagChannels::kLeastSamples && of(moments.deviation, other) > 0)
        values.push_back(of(array, other));
    }
    const Real median = middle_of(values).second;
    for (Real& value : values) value = std::abs(value - median);
    return std::pair(median, middle_of(values).second * kDeviationsPerMedianDistance);
  };
  const auto [mean, scatter_of_means] = median_and_scatter(moments.mean);
  const auto [deviation, scatter_of_deviations] = median_and_scatter(moments.deviation);
  const Real chance = deviation / std::sqrt(of(moments.count, channel));
  return std::abs(of(moments.mean, channel) - mean) > sigmas * std::max(scatter_of_means, chance) ||
         of(moments.deviation, channel) - deviation > sigmas * std::max(scatter_of_deviations, chance);
}

TEST_P(Kernel, CleanFlagsChannelsAndClipsSamples) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const Tiling tiling{1, test.between(1, 150), test.between(1, 70), test.between(32, 60), test.between(0, 31)};
    const u64 channels = tiling.inner;
    SeriesArray input{1, tiling.length, channels, test.numbers_and_nans(type, tiling.length * channels)};
    // Some channels are dead, some loud and some masked.
    Values gains(channels, 0.25);
    for (Real& gain : gains) gain = test.one_in(6) ? static_cast<Real>(test.between(0, 1)) : gain;
    for (u64 at = 0; at < input.size(); ++at) input.values[at] = std::floor(input.values[at] * gains[at % channels]);
    std::vector<std::uint8_t> masked(channels);
    for (std::uint8_t& masks : masked) masks = test.one_in(10) ? 1 : 0;
    const PlainMoments moments(input, tiling);
    const auto sigmas = static_cast<double>(test.between(0, 3));
    const auto limit = static_cast<float>(test.between(5, 100));
    auto* flags = test.scratch_for<u32>(moments.count.size());
    const DeviceArray tallies = test.counters(3);
    const DeviceArray output = test.output(SampleType::float32, input.size());
    run_grid(test.queue(), {tiling.tiles(), channels},
             FlagChannels{tiling, channels, test.upload_items(masked), moments.upload(test), sigmas, flags,
                          tallies.as<CleanTallies>()});
    visit_real_type(type, [&]<class T>(T) {
      run_stretches(
          test.queue(),
          {StretchLayout::of_tiles(tiling), {type, test.upload(type, input.values).data}, {output.type, output.data}},
          DropAndClip<T>{flags, limit, &tallies.as<CleanTallies>()->clipped});
    });

    const Values is_flagged = tabulate(1, tiling.tiles(), channels, [&](u64 /*row*/, u64 tile, u64 channel) {
      return masked[channel] != 0 || (sigmas > 0 && plainly_stands_out(moments, tile, channel, sigmas)) ? 1 : 0;
    });
    Real flagged = 0;
    Real clipped = 0;
    test.expect(output, tabulate(1, tiling.length, channels, [&](u64 /*row*/, u64 frame, u64 channel) {
                  const Real flag = is_flagged[((frame + tiling.lead) / tiling.tile * channels) + channel];
                  const Real value = flag != 0 ? kNan : input.at(0, frame, channel);
                  flagged += flag;
                  clipped += std::abs(value) > limit ? 1 : 0;
                  return std::clamp<Real>(value, -limit, limit);
                }));
    test.expect(tallies, {static_cast<Real>(input.size()), flagged, clipped});
  });
}

TEST_P(Kernel, SubtractingTheMeanOfEachSpectrum) {
  for_cases([](KernelCase& test) {
    const u64 channels = test.between(1, 600);
    const Tiling tiling{.outer = test.between(1, 9), .length = channels, .tile = channels};
    const SeriesArray input{tiling.outer, channels, 1,
                            test.numbers_and_nans(SampleType::float32, tiling.outer * channels)};
    const DeviceArray spectra = test.upload(SampleType::float32, input.values);
    const AnySamples reader = spectra.samples();
    run_stretches(test.queue(), {StretchLayout::of_tiles(tiling), reader, {spectra.type, spectra.data}},
                  SubtractMeans{means_of(test, {reader, tiling, input})});
    const PlainMoments moments(input, tiling);
    test.expect(spectra,
                tabulate(tiling.outer, channels, 1,
                         [&](u64 spectrum, u64 channel, u64 /*series*/) {
                           return input.at(spectrum, channel, 0) - moments.mean.values[spectrum];
                         }),
                1e-6);
  });
}

}  // namespace
}  // namespace sluice::test
