#include "sluice/kernels/carriers/track.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "sluice/kernels/noise/median.hpp"

namespace sluice {
namespace {

constexpr i64 kWidestTrack = 1024;

Track moved_by(const Track& track, i64 channels) {
  return {track.middle + (Track::kParts * channels), track.drift, track.width};
}

}  // namespace

i64 Track::first_channel(u64 frame, u64 frames) const {
  const auto steps = static_cast<i64>(std::max<u64>(frames - 1, 1));
  const i64 edge = middle - (kParts * (width - 1) / 2) + (kParts / 2);
  const i64 scaled = (edge * steps) + (kParts * drift * static_cast<i64>(frame));
  return (scaled / (kParts * steps)) - (scaled % (kParts * steps) < 0 ? 1 : 0);
}

TrackFitter::Sum TrackFitter::box(u64 frame, i64 first, i64 width) const {
  Sum sum;
  const float* row = cells_.row(frame);
  const i64 end = std::min(first + width, static_cast<i64>(cells_.channels));
  for (i64 channel = std::max<i64>(first, 0); channel < end; ++channel) {
    if (std::isfinite(row[channel])) sum = {sum.total + row[channel], sum.count + 1};
  }
  return sum;
}

TrackFitter::Sum TrackFitter::sum(const Track& track) const {
  Sum all;
  for (u64 frame = 0; frame < cells_.frames; ++frame) {
    const Sum own = box(frame, track.first_channel(frame, cells_.frames), track.width);
    all = {all.total + own.total, all.count + own.count};
  }
  return all;
}

double TrackFitter::merit(const Track& track) const {
  return sum(track).total / std::sqrt(static_cast<double>(track.width) * static_cast<double>(cells_.frames));
}

double TrackFitter::merit_of_line(const std::array<double, 3>& line) const {
  const auto [first, last, width] = line;
  const double step = (last - first) / static_cast<double>(std::max<u64>(cells_.frames - 1, 1));
  double total = 0;
  double squares = 0;
  for (u64 frame = 0; frame < cells_.frames; ++frame) {
    // Here channel c reaches from c to c + 1.
    const double low = first + (step * static_cast<double>(frame)) + 0.5 - (width / 2);
    for (auto channel = static_cast<i64>(std::floor(low)); static_cast<double>(channel) < low + width; ++channel) {
      const auto edge = static_cast<double>(channel);
      const double weight = std::min(edge + 1, low + width) - std::max(edge, low);
      const float cell = cells_.at(frame, channel);
      total += std::isfinite(cell) ? weight * cell : 0;
      squares += weight * weight;
    }
  }
  return total / std::sqrt(squares);
}

double TrackFitter::gain_of_best_line(const Track& track) const {
  constexpr int kMostMoves = 4;
  const double boxed = merit(track);
  if (boxed <= 0) return 1;
  const double middle = static_cast<double>(track.middle) / Track::kParts;
  std::array line{middle, middle + static_cast<double>(track.drift), static_cast<double>(track.width)};
  double best = merit_of_line(line);
  for (int move = 0; move < 2 * kMostMoves; ++move) {
    const double step = move < kMostMoves ? 0.25 : 0.125;
    for (double& part : line) {
      double kept = part;
      for (const double tried : {part - step, part + step}) {
        part = tried;
        if (const double own = line[2] > 0 ? merit_of_line(line) : 0; own > best)
          std::tie(best, kept) = std::pair(own, tried);
      }
      part = kept;
    }
  }
  return std::max(best / boxed, 1.0);
}

double TrackFitter::snr(const Track& track) const {
  const auto live_at = [&](u64 frame) -> double {
    const i64 channel = std::clamp<i64>(track.channel(frame, cells_.frames), 0, static_cast<i64>(cells_.channels) - 1);
    return cells_.live_frames()[channel];
  };
  // A few cells have a longer tail than a whole track, so they count as no fewer than half of one.
  const double whole = static_cast<double>(track.width) * std::max({live_at(0), live_at(cells_.frames - 1), 1.0});
  const Sum own = sum(track);
  return own.total / std::sqrt(std::max(own.count, whole / 2));
}

// With a `step` of 0 it tries the parts of a channel.
Track TrackFitter::climb(Track track, i64 step, i64 most_drift) const {
  const i64 unit = std::max<i64>(step, 1);
  const i64 middle_step = step == 0 ? 1 : step * Track::kParts / 2;
  const i64 middle_reach = step == 0 ? Track::kParts : 2 * middle_step;
  const i64 drift_reach = step == 0 ? 2 : unit;
  for (double best = merit(track);;) {
    const Track from = track;
    for (i64 width = from.width - unit; width <= from.width + unit; width += unit) {
      if (width < 1 || width > kWidestTrack) continue;
      for (i64 drift = from.drift - drift_reach; drift <= from.drift + drift_reach; drift += unit) {
        if (std::abs(drift) > most_drift) continue;
        for (i64 middle = from.middle - middle_reach; middle <= from.middle + middle_reach; middle += middle_step) {
          const double own = merit({middle, drift, width});
          if (own <= best) continue;
          best = own;
          track = {middle, drift, width};
        }
      }
    }
    if (track == from) return track;
  }
}

Track TrackFitter::fit(Track track, i64 most_drift) const {
  track.drift = std::clamp(track.drift, -most_drift, most_drift);
  for (Track before{.width = 0}; track != before;) {
    before = track;
    for (auto step = static_cast<i64>(std::bit_floor(static_cast<u64>(track.width))); step > 0; step /= 2)
      track = climb(track, step, most_drift);
    track = climb(track, 0, most_drift);
  }
  // Noise alone can tilt a steady carrier by a channel or two, which would take it past a `min_drift`.
  if (track.drift == 0 || std::abs(track.drift) > 1 + track.width) return track;
  const Track steady = fit({track.middle + (Track::kParts * track.drift / 2), 0, track.width}, 0);
  return merit(steady) >= merit(track) - 1 ? steady : track;
}

Track TrackFitter::follow_crossing(const Track& track, i64 most_drift) const {
  constexpr double kShareInBrightestThird = 0.7;
  constexpr double kLeastGain = 1.3;
  const u64 frames = cells_.frames;
  if (frames < 3) return track;
  std::vector<double> boxes(frames);
  for (u64 frame = 0; frame < frames; ++frame)
    boxes[frame] = box(frame, track.first_channel(frame, frames), track.width).total;
  const auto brightest = std::ranges::max_element(boxes) - boxes.begin();
  std::ranges::sort(boxes, std::greater());
  const double third = std::accumulate(boxes.begin(), boxes.begin() + (std::ssize(boxes) / 3), 0.0);
  if (third < kShareInBrightestThird * std::accumulate(boxes.begin(), boxes.end(), 0.0)) return track;

  const auto steps = static_cast<i64>(frames - 1);
  const i64 pivot = track.middle + (Track::kParts * track.drift * brightest / steps);
  Track best = track;
  double best_merit = kLeastGain * merit(track);
  const auto consider = [&](i64 drift, i64 width) {
    const Track other{pivot - (Track::kParts * drift * brightest / steps), drift, width};
    if (const double own = merit(other); own > best_merit) std::tie(best, best_merit) = std::pair(other, own);
  };
  for (i64 drift = -most_drift; drift <= most_drift; ++drift) {
    const i64 crossed = std::min(std::abs(drift) / steps, kWidestTrack);
    consider(drift, 1);
    if (crossed > 1 && drift % (crossed / 2) == 0) consider(drift, crossed);
  }
  return best == track ? track : fit(best, most_drift);
}

TrackStanding TrackFitter::standing(const Track& track) const {
  constexpr i64 kFlankTracks = 24;
  constexpr size_t kLeastFlankTracks = 6;
  const double own_count = sum(track).count;
  std::vector<double> levels;
  std::vector<double> distances;
  for (const i64 side : {-1, 1}) {
    std::vector<double> flank;
    for (i64 place = 2; place < 2 + kFlankTracks; ++place) {
      const Sum beside = sum(moved_by(track, side * place * track.width));
      if (2 * beside.count > own_count) flank.push_back(beside.total / std::sqrt(beside.count));
    }
    if (flank.size() < kLeastFlankTracks) continue;
    if (flank.size() % 2 == 0) flank.pop_back();
    levels.push_back(median_in_place(flank));
    for (const double value : flank) distances.push_back(std::abs(value - levels.back()));
  }
  const double own = snr(track) * gain_of_best_line(track);
  if (levels.empty()) return {own};
  return {own - ((levels.front() + levels.back()) / 2), median_in_place(distances) * kDeviationsPerMedianDistance};
}

bool TrackFitter::is_flash(const Track& track, double level) const {
  constexpr u64 kLeastFrames = 4;
  Sum brightest;
  u64 frames = 0;
  for (u64 frame = 0; frame < cells_.frames; ++frame) {
    const Sum own = box(frame, track.first_channel(frame, cells_.frames), track.width);
    frames += own.count > 0 ? 1 : 0;
    if (own.total > brightest.total) brightest = own;
  }
  const Sum all = sum(track);
  return frames >= kLeastFrames && all.total - brightest.total < level * std::sqrt(all.count - brightest.count);
}

// The channels on one side that are brighter than noise, up to where another carrier rises.
i64 TrackFitter::wing(const Track& track, i64 side, double level) const {
  constexpr double kLeastWing = 2;
  const i64 step = std::max<i64>(track.width / 4, 1);
  double valley = std::numeric_limits<double>::infinity();
  i64 valley_at = 0;
  for (i64 channels = 0;; channels += step) {
    const i64 offset = side * Track::kParts * (track.width + step + (2 * channels)) / 2;
    const double own = snr({track.middle + offset, track.drift, step});
    if (own < kLeastWing) return channels;
    if (own > (1.5 * valley) + level) return valley_at;
    if (own < valley) std::tie(valley, valley_at) = std::pair(own, channels);
  }
}

std::pair<u64, u64> TrackFitter::take(const Track& track, i64 distance, double level) {
  const auto is_bright = [&](u64 frame, i64 channel) {
    constexpr float kBrightCell = 3;
    return cells_.at(frame, channel) > kBrightCell && cells_.at(frame, channel) != CarrierCells::kTaken;
  };
  const i64 below = std::max(wing(track, -1, level), distance);
  const i64 above = std::max(wing(track, 1, level), distance);
  std::pair changed{static_cast<i64>(cells_.channels), i64{0}};
  for (u64 frame = 0; frame < cells_.frames; ++frame) {
    const i64 first = track.first_channel(frame, cells_.frames);
    const i64 last = first + track.width - 1;
    // A real carrier strays from its line, and brightens in some frames.
    i64 low = first;
    i64 high = last;
    while (is_bright(frame, low - 1)) --low;
    while (is_bright(frame, high + 1)) ++high;
    low = std::max<i64>(std::min(low, first - below), 0);
    high = std::min(std::max(high, last + above), static_cast<i64>(cells_.channels) - 1);
    if (low > high) continue;
    std::replace_if(
        cells_.row(frame) + low, cells_.row(frame) + high + 1, [](float cell) { return !std::isnan(cell); },
        CarrierCells::kTaken);
    changed = {std::min(changed.first, low), std::max(changed.second, high + 1)};
  }
  return changed;
}

}  // namespace sluice
