#include "sluice/kernels/lines/find_lines.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace sluice {
namespace {

// Zeros and runs of one value were put there by a program, and have no noise.
void drop_blanked(std::vector<LineSample>& samples) {
  constexpr size_t kLeastRun = 8;
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    while (end < samples.size() && samples[end].value == samples[first].value) ++end;
    for (size_t index = first; end - first >= kLeastRun && index < end; ++index) samples[index].value = 0;
  }
  std::erase_if(samples, [](const LineSample& sample) { return sample.value == 0; });
}

// Samples around a box, as their excess over its baseline.
class Surroundings {
 public:
  struct Range {
    u64 first;
    u64 end;

    [[nodiscard]] u64 size() const { return end - first; }
  };

  Surroundings(std::span<const LineSample> samples, const LineProfile& profile, u64 box)
      : box_{box * profile.stride(), (box * profile.stride()) + profile.width()},
        all_{saturating_sub(box_.first, kWidths * profile.width()),
             std::min(box_.end + (kWidths * profile.width()), samples.size())},
        sums_{0} {
    const LineProfile::Baseline baseline = profile.baseline(box);
    for (u64 index = all_.first; index < all_.end; ++index)
      sums_.push_back(sums_.back() + baseline.excess(samples, index));
  }

  [[nodiscard]] double sum(Range range) const {
    return sums_[range.end - all_.first] - sums_[range.first - all_.first];
  }
  [[nodiscard]] double mean(Range range) const { return sum(range) / static_cast<double>(range.size()); }

  // The range within a width of the box that scores best, found by moving its ends in turn.
  template <class Score>
  [[nodiscard]] Range best(Range range, const Score& score) const {
    const u64 lowest = std::max(saturating_sub(box_.first, box_.size()), all_.first);
    const u64 highest = std::min(box_.end + box_.size(), all_.end);
    for (double before = -HUGE_VAL; score(range) > before;) {
      before = score(range);
      for (u64 first = lowest; first < range.end; ++first) {
        if (score({first, range.end}) > score(range)) range.first = first;
      }
      for (u64 end = range.first + 1; end <= highest; ++end) {
        if (score({range.first, end}) > score(range)) range.end = end;
      }
    }
    return range;
  }

  // The range with all that falls away from it and stays over `noise`, which is that of one sample.
  [[nodiscard]] Range with_wings(Range range, double noise) const {
    const u64 step = std::max<u64>(range.size() / 2, 1);
    const double least = noise / std::sqrt(static_cast<double>(step));
    const auto falls = [&](Range next, double& latest) {
      const double earlier = std::exchange(latest, mean(next));
      return latest > least && latest < earlier + (2 * least);
    };
    const double height = mean(range);
    for (double latest = height; range.first >= all_.first + step && falls({range.first - step, range.first}, latest);)
      range.first -= step;
    for (double latest = height; range.end + step <= all_.end && falls({range.end, range.end + step}, latest);)
      range.end += step;
    return range;
  }

  [[nodiscard]] Range box() const { return box_; }

 private:
  static constexpr u64 kWidths = 5;  // to the middle of the flanks

  Range box_;
  Range all_;
  std::vector<double> sums_;
};

class LineFinder {
 public:
  LineFinder(std::vector<LineSample> samples, double level, u64 distance)
      : samples_(std::move(samples)), level_(level), distance_(distance) {}

  std::vector<SpectralLine> find() {
    drop_blanked(samples_);
    const bool is_power = std::ranges::all_of(samples_, [](const LineSample& sample) { return sample.value > 0; });
    LineProfile profile(samples_, 1, is_power);
    for (u64 box = 0; box < profile.size(); ++box) samples_[box].noise = profile.noise(box);
    while (profile.size() != 0) {
      LineProfile wider(samples_, 2 * profile.width(), is_power);
      is_taken_.assign(samples_.size(), false);
      const std::vector<u64> boxes = summits(profile, wider);
      for (const u64 box : boxes) take(profile, box);
      std::erase_if(samples_, [&](const LineSample& sample) { return is_taken_[&sample - samples_.data()]; });
      profile = boxes.empty() ? std::move(wider) : LineProfile(samples_, wider.width(), is_power);
    }
    std::vector<SpectralLine> lines;
    for (const auto& [channel, found] : found_) lines.push_back(found.line);
    return lines;
  }

 private:
  using Range = Surroundings::Range;

  struct Found {
    SpectralLine line;
    u64 extent;  // in channels, with its wings
  };

  // The boxes that are lines and that no wider box does better, the strongest first.
  [[nodiscard]] std::vector<u64> summits(const LineProfile& profile, const LineProfile& wider) const {
    std::vector<u64> boxes;
    for (u64 box = 1; box + 1 < profile.size(); ++box) {
      const double snr = profile.snr(box);
      if (!profile.is_line(box, level_) || snr < profile.snr(box - 1) || snr < profile.snr(box + 1)) continue;
      const u64 nearest = box * profile.stride() / wider.stride();
      bool is_wider = false;
      for (u64 other = saturating_sub(nearest, 1); other < std::min(nearest + 2, wider.size()); ++other)
        is_wider = is_wider || (wider.snr(other) > snr && wider.is_line(other, level_));
      if (!is_wider) boxes.push_back(box);
    }
    std::ranges::stable_sort(boxes, std::greater(), [&](u64 box) { return profile.snr(box); });
    return boxes;
  }

  void take(const LineProfile& profile, u64 box) {
    const Surroundings near(samples_, profile, box);
    if (is_taken_[near.box().first + (profile.width() / 2)]) return;
    const double noise = profile.noise(box) * std::sqrt(static_cast<double>(profile.width()));
    const auto snr_of = [&](Range range) {
      return near.sum(range) / noise / std::sqrt(static_cast<double>(range.size()));
    };
    const Range matched = near.best(near.box(), snr_of);
    const u64 rim = matched.size() / 4;
    const double height = near.mean({matched.first + rim, matched.end - rim});
    const Range upper_half = near.best(
        matched, [&](Range range) { return near.sum(range) - (height / 2 * static_cast<double>(range.size())); });

    double moment = 0;
    for (u64 index = upper_half.first; index < upper_half.end; ++index)
      moment += near.sum({index, index + 1}) * static_cast<double>(index - upper_half.first);
    const double centroid = std::clamp(moment / near.sum(upper_half), 0.0, static_cast<double>(upper_half.size() - 1));
    const SpectralLine line{samples_[upper_half.first + static_cast<u64>(std::lround(centroid))].channel,
                            channels_in(upper_half), std::max(snr_of(matched), profile.snr(box))};

    const Range whole = near.with_wings(matched, noise);
    for (u64 index = whole.first; index < whole.end; ++index) is_taken_[index] = true;
    if (Found* owner = owner_of(line)) {
      owner->extent = std::max(owner->extent, channels_in(whole));
    } else {
      found_.emplace(line.channel, Found{line, channels_in(whole)});
    }
  }

  // An earlier line that is too near, or of whose wings this is the rest.
  Found* owner_of(const SpectralLine& line) {
    constexpr double kLeastContrast = 3;
    const u64 reach = std::max(2 * line.width, distance_);
    for (auto entry = found_.lower_bound(saturating_sub(line.channel, reach));
         entry != found_.end() && entry->first <= line.channel + reach; ++entry) {
      Found& other = entry->second;
      const u64 apart = std::max(entry->first, line.channel) - std::min(entry->first, line.channel);
      const bool is_alike = line.width <= 4 * other.extent;
      if (is_alike && (apart < distance_ || other.line.snr > kLeastContrast * line.snr)) return &other;
    }
    return nullptr;
  }

  [[nodiscard]] u64 channels_in(Range range) const {
    return samples_[range.end - 1].channel - samples_[range.first].channel + 1;
  }

  std::vector<LineSample> samples_;
  double level_;
  u64 distance_;
  std::vector<bool> is_taken_;
  std::map<u64, Found> found_;
};

}  // namespace

std::vector<SpectralLine> find_lines(std::vector<LineSample> samples, double level, u64 distance) {
  return LineFinder(std::move(samples), level, distance).find();
}

}  // namespace sluice
