#include "sluice/kernels/dedisperse/dispersion.hpp"

#include <cmath>

namespace sluice {
namespace {

constexpr double kPulseSeconds = 40e-6;  // as Heimdall assumes, so that the same tolerance gives the same trials

// std::hypot rounds differently from one C library to the next.
double squared(double value) {
  return value * value;
}

}  // namespace

Dispersion::Dispersion(const std::vector<double>& megahertz, double frame_seconds, double constant)
    : narrowest_(std::sqrt(1 + squared(kPulseSeconds / frame_seconds))) {
  const auto [lowest, highest] = std::ranges::minmax(megahertz);
  for (const double frequency : megahertz)
    delay_per_dm_.push_back(constant * ((1 / squared(frequency)) - (1 / squared(highest))) / frame_seconds);
  sweep_per_dm_ = std::ranges::max(delay_per_dm_);
  const double channel_width = (highest - lowest) / static_cast<double>(megahertz.size() - 1);
  const double centre = (highest + lowest - channel_width) / 2;
  smear_per_dm_ = 2 * constant * channel_width / (squared(centre) * centre) / frame_seconds;
}

double Dispersion::trial_after(double dm, double tolerance) const {
  const double smear = squared(smear_per_dm_);
  const double mismatch = squared(smear_per_dm_ * static_cast<double>(delay_per_dm_.size()) / 4);
  const double allowed = (squared(narrowest_) * (squared(tolerance) - 1)) + (squared(tolerance * dm) * smear);
  return ((mismatch * dm) + std::sqrt(((smear + mismatch) * allowed) - (smear * mismatch * squared(dm)))) /
         (smear + mismatch);
}

std::vector<SumLevel> Dispersion::exact_sums(const std::vector<double>& dms) const {
  SumLevel trials;
  for (const double dm : dms) {
    RowRecipe& recipe = trials.emplace_back();
    for (u32 channel = 0; channel < delay_per_dm_.size(); ++channel)
      recipe.push_back({channel, std::llround(dm * delay_per_dm_[channel])});
  }
  return {std::move(trials)};
}

std::vector<SumLevel> Dispersion::quick_sums(const std::vector<double>& dms) const {
  const auto channels = static_cast<u32>(delay_per_dm_.size());
  // This width makes the two levels cost about the same.
  const auto width = static_cast<u32>(std::ceil(std::sqrt(channels) / 2));
  std::vector<SumLevel> levels{{}, SumLevel(dms.size())};
  for (u32 first = 0; first < channels; first += width)
    add_subband(dms, first, std::min(first + width, channels), levels);
  const u64 cost = (levels[0].size() * width) + (dms.size() * ceil_div(channels, width));
  return 2 * cost < dms.size() * channels ? levels : exact_sums(dms);
}

// Trials share a row for as long as that tilts the subband by less than half of what smears a pulse anyway.
void Dispersion::add_subband(const std::vector<double>& dms, u32 first, u32 end, std::vector<SumLevel>& levels) const {
  const std::span<const double> delays = std::span(delay_per_dm_).subspan(first, end - first);
  const auto [earliest, latest] = std::ranges::minmax(delays);
  for (size_t trial = 0; trial < dms.size();) {
    const double smear = std::sqrt(1 + squared(smear_per_dm_ * dms[trial]));
    size_t last = trial;
    while (last + 1 < dms.size() && (dms[last + 1] - dms[trial]) * (latest - earliest) <= smear) ++last;

    const double shared_dm = (dms[trial] + dms[last]) / 2;
    RowRecipe& recipe = levels[0].emplace_back();
    double mean_delay = 0;
    double mean_shift = 0;
    for (u32 channel = first; channel < end; ++channel) {
      recipe.push_back({channel, std::llround(shared_dm * (delay_per_dm_[channel] - earliest))});
      mean_delay += delay_per_dm_[channel] / (end - first);
      mean_shift += static_cast<double>(recipe.back().shift) / (end - first);
    }
    for (; trial <= last; ++trial) {
      const i64 shift = std::max<i64>(std::llround((dms[trial] * mean_delay) - mean_shift), 0);
      levels[1][trial].push_back({static_cast<u32>(levels[0].size() - 1), shift});
    }
  }
}

}  // namespace sluice
