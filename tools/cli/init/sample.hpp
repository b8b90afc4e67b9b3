// The start of a file, and what its noise is like.
#pragma once

#include <numeric>

#include "sluice/tools/common/cell_reader.hpp"
#include "sluice/tools/common/reading.hpp"

namespace sluice::init {

// Whole frames of real samples, a few million values at the most.
inline std::vector<double> read_sample(Plan& plan) {
  constexpr u64 kMostValues = u64{1} << 22U;
  const StreamInfo& stream = plan.source_info.stream;
  CellReader cells(stream);
  std::vector<double> values;
  const auto keep = [&](double value) { values.push_back(value); };
  read_blocks(plan, [&](const Block& block) {
    for (u64 frame = 0; frame < block.frames; ++frame) {
      cells.read(block.samples + (frame * stream.frame_bytes()), keep, block.first + frame, block.scales);
      if (values.size() + stream.cells() > kMostValues) return false;
    }
    return true;
  });
  return values;
}

// The sums of all whole windows in images of that size.
inline std::vector<double> window_sums(const std::vector<double>& images, u64 rows, u64 columns, u64 window_rows,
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

struct Spread {
  double median = 0;
  double sigma = 0;  // of the noise, with signals left out
};

// NaNs and infinities are passed over. With nothing else, both figures are 0.
inline Spread spread_of(std::vector<double> values, bool are_whole) {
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

// Whether the bulk of the values reaches further above its median than below, as pile-up does and Gaussian noise does
// not. Signals in a few windows of a hundred do not change that.
inline bool is_skewed(std::vector<double> values, bool are_whole) {
  constexpr size_t kLeastValues = 10'000;
  constexpr double kMostRatio = 1.25;
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.size() < kLeastValues) return false;
  const auto decile = [&](size_t tenths) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(values.size() * tenths / 10);
    std::ranges::nth_element(values, place);
    return *place;
  };
  return decile(9) - decile(5) > (kMostRatio * (decile(5) - decile(1))) + (are_whole ? 1 : 0);
}

// The greatest value of each frame that has one, greatest first.
inline std::vector<double> frame_maxima(const std::vector<double>& values, u64 frames) {
  std::vector<double> maxima(frames, -HUGE_VAL);
  for (u64 at = 0; at < values.size(); ++at) {
    double& maximum = maxima[at / (values.size() / frames)];
    if (std::isfinite(values[at])) maximum = std::max(maximum, values[at]);
  }
  std::erase(maxima, -HUGE_VAL);
  std::ranges::sort(maxima, std::greater());
  return maxima;
}

}  // namespace sluice::init
