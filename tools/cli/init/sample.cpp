#include "sluice/tools/cli/init/sample.hpp"

#include <cmath>
#include <numeric>

#include "sluice/kernels/noise/median.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/tools/common/reading.hpp"

namespace sluice::init {
namespace {

constexpr u64 kMostSampled = u64{1} << 22U;

}  // namespace

std::vector<double> read_sample(Plan& plan) {
  NumpySamples samples(plan.source_info.stream);
  const u64 cells = samples.stream.cells();
  u64 frames_left = std::max<u64>(kMostSampled / cells, 1);
  std::vector<double> values;
  read_blocks(plan, [&](const Block& block) {
    const u64 frames = std::min<u64>(block.frames, frames_left);
    const std::string_view bytes = samples.of(block.samples, block.frames, block.first, block.scales);
    visit_sample_type(samples.stream.type, [&]<class T>(T) {
      for (const T value : std::span(reinterpret_cast<const T*>(bytes.data()), frames * cells))
        values.push_back(static_cast<double>(value));
    });
    frames_left -= frames;
    return frames_left > 0;
  });
  return values;
}

std::vector<double> window_sums(const std::vector<double>& images, u64 rows, u64 columns, u64 window_rows,
                                u64 window_columns) {
  std::vector<double> sums;
  for (u64 top = 0; top < images.size() / columns; ++top) {
    if ((top % rows) + window_rows > rows) continue;
    for (u64 left = 0; left + window_columns <= columns; ++left) {
      double& sum = sums.emplace_back(0);
      for (u64 row = top; row < top + window_rows; ++row) {
        const double* first = &images[(row * columns) + left];
        sum = std::accumulate(first, first + window_columns, sum);
      }
    }
  }
  return sums;
}

Spread spread_of(std::vector<double> values, bool are_whole) {
  constexpr double kClipSigmas = 4;
  constexpr int kClippings = 4;
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  const double median = median_in_place(values);
  for (double& value : values) value = std::abs(value - median);

  // Between whole numbers the median distance is too coarse, and is 0 for faint noise. So it only starts the clipping.
  double sigma = std::max(kDeviationsPerMedianDistance * median_in_place(values), are_whole ? 1.0 : 0.0);
  for (int clipping = 0; clipping < kClippings; ++clipping) {
    double squares = 0;
    double count = 0;
    for (const double distance : values) {
      if (distance > kClipSigmas * sigma) continue;
      squares += distance * distance;
      ++count;
    }
    sigma = std::sqrt(squares / count);
  }
  return {median, sigma};
}

}  // namespace sluice::init
