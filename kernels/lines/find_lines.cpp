#include "sluice/kernels/lines/find_lines.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "sluice/kernels/lines/surroundings.hpp"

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
  for (size_t index = 1; index < samples.size(); ++index)
    samples[index].gap = samples[index].channel - samples[index - 1].channel - 1;
}

class LineFinder {
 public:
  LineFinder(std::vector<LineSample> samples, double level, u64 distance)
      : samples_(std::move(samples)), level_(level), distance_(distance) {}

  std::vector<SpectralLine> find() {
    drop_blanked(samples_);
    is_power_ = std::ranges::all_of(samples_, [](const LineSample& sample) { return sample.value > 0; });
    LineProfile profile(samples_, 1, is_power_);
    for (u64 box = 0; box < profile.size(); ++box) samples_[box].noise = profile.noise(box);
    while (profile.size() != 0) {
      LineProfile wider(samples_, 2 * profile.width(), is_power_);
      const std::vector<u64> boxes = summits(profile, wider);
      for (const u64 box : boxes) take_box(profile, box);
      remove_taken();
      profile = boxes.empty() ? std::move(wider) : LineProfile(samples_, wider.width(), is_power_);
    }
    for (u64 width = std::max(profile.width() / 2, kWide); profile.width() > 1 && 3 * width < samples_.size();
         width *= 2)
      take_widest(width);
    std::vector<SpectralLine> lines;
    for (const auto& [channel, found] : found_) lines.push_back(found.line);
    return lines;
  }

 private:
  using Range = SampleRange;

  static constexpr u64 kWide = 16;  // samples, from which on a line may be measured between its own flanks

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

  void take_box(const LineProfile& profile, u64 box) {
    const Surroundings near(samples_, profile, box);
    if (samples_[near.box().first + (profile.width() / 2)].is_taken) return;
    // A line that reaches well beyond its box has spoilt the profiles that should have found it.
    const Range half = near.upper_half();
    if (half.size() >= std::max(kWide, 2 * profile.width())) {
      if (const auto wide = Surroundings::of_wide_line(samples_, half, is_power_)) return take(*wide, profile.snr(box));
    }
    take(near, profile.snr(box));
  }

  // The spectrum holds too few boxes of this width for a profile, so each is tried between its own flanks.
  void take_widest(u64 width) {
    std::optional<Surroundings> best;
    for (u64 first = 0; first + width <= samples_.size(); first += width / 2) {
      auto near = Surroundings::of_wide_line(samples_, {first, first + width}, is_power_);
      if (near && near->box().size() >= kWide &&
          near->snr(near->matched()) >= (best ? best->snr(best->matched()) : level_))
        best = std::move(near);
    }
    if (best) take(*best, 0);
    remove_taken();
  }

  void remove_taken() {
    std::erase_if(samples_, [](const LineSample& sample) { return sample.is_taken; });
  }

  // The two sides of a wide blank need not join smoothly.
  [[nodiscard]] bool is_beside_blank(Range range) const {
    const u64 first = saturating_sub(range.first, range.size());
    const u64 end = std::min(range.end + range.size() + 1, samples_.size());
    return std::ranges::any_of(std::span(samples_).subspan(first, end - first),
                               [&](const LineSample& sample) { return sample.gap > 4 * range.size(); });
  }

  void take(const Surroundings& near, double least_snr) {
    const Range matched = near.matched();
    const Range upper_half = near.upper_half();
    if (upper_half.size() > 2 && is_beside_blank(upper_half)) return;
    double moment = 0;
    for (u64 index = upper_half.first; index < upper_half.end; ++index)
      moment += near.sum({index, index + 1}) * static_cast<double>(index - upper_half.first);
    const double centroid = std::clamp(moment / near.sum(upper_half), 0.0, static_cast<double>(upper_half.size() - 1));
    const SpectralLine line{samples_[upper_half.first + static_cast<u64>(std::lround(centroid))].channel,
                            channels_in(upper_half), std::max(near.snr(matched), least_snr)};

    const Range whole = near.with_wings(matched);
    for (u64 index = whole.first; index < whole.end; ++index) samples_[index].is_taken = true;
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
      const bool is_around =
          line.width >= 3 * other.line.width && 2 * apart < line.width + other.extent && other.line.width >= kWide;
      if (is_alike && (apart < distance_ || is_around || other.line.snr > kLeastContrast * line.snr)) return &other;
    }
    return nullptr;
  }

  [[nodiscard]] u64 channels_in(Range range) const {
    return samples_[range.end - 1].channel - samples_[range.first].channel + 1;
  }

  std::vector<LineSample> samples_;
  double level_;
  u64 distance_;
  bool is_power_ = false;
  std::map<u64, Found> found_;
};

}  // namespace

std::vector<SpectralLine> find_lines(std::vector<LineSample> samples, double level, u64 distance) {
  return LineFinder(std::move(samples), level, distance).find();
}

}  // namespace sluice
