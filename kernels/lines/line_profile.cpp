#include "sluice/kernels/lines/line_profile.hpp"

#include "sluice/kernels/noise/distances.hpp"
#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/long_tail.hpp"

namespace sluice {
namespace {

constexpr u32 kFlankBoxes = 7;
constexpr u64 kFlankStart = 2;  // in widths; the box between may hold the line's wing
constexpr u64 kTileBoxes = 64;
constexpr u64 kNoiseBoxes = 320;

}  // namespace

LineProfile::LineProfile(std::span<const LineSample> samples, u64 width, bool is_power)
    : width_(width),
      stride_(std::max<u64>(width / 2, 1)),
      apart_(width / stride_),
      tile_(kTileBoxes * apart_),
      is_power_(is_power) {
  if (samples.size() < kLeastBoxes * width) return;
  boxes_.resize(((samples.size() - width) / stride_) + 1);
  for (u64 box = 0; box < size(); ++box) {
    for (const LineSample& sample : samples.subspan(box * stride_, width)) boxes_[box] += sample.value;
    boxes_[box] /= static_cast<double>(width);
  }
  medians_.resize(size() - ((kFlankBoxes - 1) * apart_));
  for (u64 box = 0; box < medians_.size(); ++box)
    medians_[box] =
        FewNumbers<double, kFlankBoxes>([&](u32 place) { return boxes_[box + (place * apart_)]; }).upper_median();
  excess_.resize(size());
  for (u64 box = 0; box < size(); ++box) {
    const Flanks own = flanks(box);
    excess_[box] = own.boxes == 0 ? 0 : (boxes_[box] - own.level()) / (is_power ? own.level() : 1);
  }
  measure_noise(samples);
}

double LineProfile::median_from(u64 first, u64 count) const {
  if (count == kFlankBoxes) return medians_[first];
  const FewNumbers<double, kFlankBoxes> few(
      [&](u32 place) { return place < count ? boxes_[first + (place * apart_)] : NAN; });
  return (few.lower_median() + few.upper_median()) / 2;
}

// They are equally long, so that a slope cancels.
LineProfile::Flanks LineProfile::flanks(u64 box) const {
  const u64 room = std::min(box, size() - 1 - box) / apart_;
  const u64 count = std::min<u64>(saturating_sub(room + 1, kFlankStart), kFlankBoxes);
  if (count == 0) return {0, 0, 0};
  return {median_from(box - ((kFlankStart + count - 1) * apart_), count),
          median_from(box + (kFlankStart * apart_), count), count};
}

void LineProfile::measure_noise(std::span<const LineSample> samples) {
  const u64 first = kFlankStart * apart_;
  const u64 end = size() - first;
  const u64 window = std::min(kNoiseBoxes * apart_, end - first);
  std::vector<double> distances;
  for (u64 tile = 0; tile < size(); tile += tile_) {
    const u64 middle = std::min(tile + (tile_ / 2), size() - 1);
    const u64 start = std::clamp(saturating_sub(middle, window / 2), first, end - window);
    distances.clear();
    for (u64 box = start; box < start + window; box += apart_) distances.push_back(std::abs(excess_[box]));
    // A few wide boxes may agree by chance, but are never quieter than their channels allow.
    const double least = width_ == 1 ? 0 : samples[middle * stride_].noise / std::sqrt(static_cast<double>(width_));
    noise_.push_back(std::max(deviation_of_distances(distances), least));
  }
}

bool LineProfile::is_line(u64 box, double level) const {
  if (noise(box) == 0 || snr(box) < level) return false;
  if (is_power_ && !is_beyond_long_tail(snr(box), 1 / (noise(box) * noise(box)), level)) return false;
  const Flanks own = flanks(box);
  return boxes_[box] - std::max(own.lower, own.upper) > (boxes_[box] - own.level()) / 2;
}

LineProfile::Baseline LineProfile::baseline(u64 box) const {
  const Flanks own = flanks(box);
  const auto between = static_cast<double>(((2 * kFlankStart) + own.boxes - 1) * width_);
  return {static_cast<double>(box * stride_) + (static_cast<double>(width_ - 1) / 2), own.level(),
          (own.upper - own.lower) / between, is_power_};
}

}  // namespace sluice
