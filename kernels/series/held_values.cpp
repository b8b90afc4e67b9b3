#include "sluice/kernels/series/held_values.hpp"

#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

// Of two or more equal values.
template <class Visit>
void for_each_run(std::span<double> series, const Visit& visit) {
  for (auto first = std::ranges::adjacent_find(series); first != series.end();) {
    const auto end = std::find_if(first, series.end(), [held = *first](double value) { return value != held; });
    visit(std::span(first, end));
    first = std::adjacent_find(end, series.end());
  }
}

}  // namespace

void drop_held_values(std::span<double> series) {
  constexpr double kRarity = 1e-9;
  constexpr auto kLongest = static_cast<double>(kLongestRunOfChance);
  if (std::ranges::adjacent_find(series) == series.end()) return;
  double live = 0;  // the samples outside long runs
  double repeats = 0;
  double highest = -HUGE_VAL;
  for (const double value : series) {
    live += std::isnan(value) ? 0 : 1;
    highest = value > highest ? value : highest;
  }
  for_each_run(series, [&](std::span<double> run) {
    const auto length = static_cast<double>(run.size());
    live -= length >= kLongest ? length : 0;
    repeats += length >= kLongest ? 0 : length - 1;
  });
  const bool has_noise = live >= kLongest;
  const double least = has_noise ? 1 + (std::log(kRarity) / std::log((repeats + 1) / (live + 1))) : kLongest;
  if (least > kLongest) return;
  for_each_run(series, [&](std::span<double> run) {
    const bool saturates = has_noise && run[0] == highest && highest != 0;
    if (static_cast<double>(run.size()) >= least && !saturates) std::ranges::fill(run, NAN);
  });
}

}  // namespace sluice
