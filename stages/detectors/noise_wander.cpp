#include "sluice/stages/detectors/noise_wander.hpp"

#include <boost/math/statistics/univariate_statistics.hpp>

#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/common/sample_values.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

using boost::math::statistics::median;

constexpr double kDeviationsOfPulse = 4;
constexpr double kDeviationOverMad = 1.4826;

struct Centre {
  double mean;
  double variance;
};

// Of the values within a few deviations of their median. That deviation is at least `noise`.
Centre centre_of(std::span<const double> all, double noise) {
  std::vector<double> values(all.begin(), all.end());
  const double middle = median(values);
  std::vector<double> distances(values.size());
  std::ranges::transform(values, distances.begin(), [&](double value) { return std::abs(value - middle); });
  const double spread = kDeviationOverMad * median(distances);
  std::erase_if(
      values, [&](double value) { return std::abs(value - middle) > kDeviationsOfPulse * std::hypot(noise, spread); });
  return {boost::math::statistics::mean(values), boost::math::statistics::variance(values)};
}

// In deviations of the noise, which differences of neighbours show whatever the baseline does. None if it has no noise.
std::vector<double> block_means_of(std::span<const double> series, u64 block) {
  constexpr size_t kMostDifferences = 16384;
  if (!std::ranges::all_of(series, [](double sample) { return std::isfinite(sample); })) return {};
  std::vector<double> differences;
  for (size_t index = 1; index < series.size(); index += (series.size() / kMostDifferences) | 1U)
    differences.push_back(series[index] - series[index - 1]);
  const double deviation = std::sqrt(centre_of(differences, 0).variance / 2);
  std::vector<double> means;
  for (; deviation > 0 && series.size() >= block; series = series.subspan(block))
    means.push_back(centre_of(series.first(block), deviation).mean / deviation);
  return means;
}

}  // namespace

std::array<std::vector<Wander>, kNoiseStretches> measure_wander(const StreamInfo& stream,
                                                                std::span<const std::byte> frames,
                                                                const std::string& axis, u64 window, u64 block,
                                                                double gain) {
  constexpr u64 kMostSeries = 64;
  constexpr u64 kFewestBlocks = 8;
  std::array<std::vector<Wander>, kNoiseStretches> stretches;
  if (frames.empty() || stream.complex || stream.table) return stretches;
  const size_t along = axis == "time" ? 0 : stream.has_axis(axis) ? stream.find_axis(axis) : stream.axes.size();
  if (along == stream.axes.size()) return stretches;
  const u64 samples = frames.size() / stream.frame_bytes() * stream.cells();
  std::vector<double> series(along == 0 ? samples / stream.cells() : stream.axes[along].length);
  const u64 blocks_in_window = std::min<u64>(window, series.size()) / block;
  const u64 inner = cells_after(stream, along);
  const u64 count = samples / series.size();
  for (u64 number = 0; number < count && blocks_in_window >= kFewestBlocks; number += (count / kMostSeries) | 1U) {
    read_values(stream, frames.data(), (number / inner * inner * series.size()) + (number % inner), series, inner);
    const std::vector<double> means = block_means_of(series, block);
    std::vector<Centre> windows;
    for (u64 first = 0; first + blocks_in_window <= means.size(); first += blocks_in_window)
      windows.push_back(centre_of(std::span(means).subspan(first, blocks_in_window), 1 / gain));
    const u64 blocks = windows.size() * blocks_in_window;
    for (u64 index = 0; index < blocks; ++index) {
      const double place =
          std::max(((static_cast<double>(index) + 0.5) / static_cast<double>(blocks_in_window)) - 0.5, 0.0);
      const auto before = static_cast<size_t>(place);
      const double line = std::lerp(windows[before].mean, windows[std::min(before + 1, windows.size() - 1)].mean,
                                    place - std::floor(place));
      stretches[along == 0 ? index * kNoiseStretches / blocks : number * kNoiseStretches / count].push_back(
          {means[index] - line, windows[index / blocks_in_window].variance});
    }
  }
  return stretches;
}

}  // namespace sluice
