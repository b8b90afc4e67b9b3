// What each point of a sweep gave, and the choice of the best.
#pragma once

#include <memory>
#include <ranges>

#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/tune/statistics.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::tune {

// The background frames that a menu accepted with both of two lines. A line's own count is on the diagonal.
struct Overlaps {
  std::string menu;
  std::vector<std::string> lines;
  std::vector<std::vector<u64>> both;
};

struct PointResult {
  // Counted on the background:
  Counted counted{};
  Tally frames;
  std::optional<double> seconds;
  Tally background;
  double live_fraction = 1;  // the share of the frames outside menus' dead time
  std::shared_ptr<const std::vector<Overlaps>> overlaps;

  // Counted on the signal, if there is one:
  Tally signals;
  Tally found;
  std::vector<Bin> bins;

  // Estimated from those:
  Estimate per_frame;            // the share of frames that fire, or their mean number of candidates
  std::optional<Estimate> rate;  // in Hz
  std::optional<Estimate> efficiency;
  std::optional<double> turn_on_50;
  std::optional<double> turn_on_95;
  bool is_within_rate = true;

  // That the background would give at this rate, with weights like those of what passed.
  [[nodiscard]] double counts_at(Rate wanted) const {
    return wanted.hertz * *seconds * (frames.sum / static_cast<double>(frames.count)) / background.unit(frames);
  }
};

// A rate is then known to a third.
inline constexpr double kLeastCount = 10;

inline std::string in_hertz(double rate) {
  return format_rate(rate) + "Hz";
}

inline void estimate(std::vector<PointResult>& results, std::optional<Rate> target) {
  std::map<std::tuple<bool, double, double, double, double>, Estimate> known;  // neighbouring levels are often alike
  const auto estimate_of = [&](bool is_share, const Tally& part, const Tally& whole) {
    const auto [entry, is_new] = known.try_emplace({is_share, part.sum, part.squares, whole.sum, whole.squares});
    if (is_new) entry->second = is_share ? binomial_share(part, whole) : poisson_mean(part, whole);
    return entry->second;
  };
  for (PointResult& result : results) {
    const auto frames = static_cast<double>(result.frames.count);
    result.per_frame = estimate_of(result.counted == Counted::frames, result.background, result.frames);
    if (result.seconds) result.rate = result.per_frame.times(frames / *result.seconds);
    if (target) result.is_within_rate = result.rate->value <= target->hertz * (1 + 1e-12);
    if (result.signals.count == 0) continue;
    result.efficiency = estimate_of(/*is_share=*/true, result.found, result.signals).times(result.live_fraction);
    result.turn_on_50 = turn_on_point(result.bins, 0.5);
    result.turn_on_95 = turn_on_point(result.bins, 0.95);
  }
}

// With a signal the most efficient point is best, and without one the loosest.
inline std::pair<double, double> merit_of(const PointResult& result) {
  const double rate = result.rate.value_or(result.per_frame).value;
  return result.efficiency ? std::pair(result.efficiency->value, -rate) : std::pair(rate, 0.0);
}

// Under the baseline a discriminator's rate falls again, so a level counts only if all tighter ones fit too, and none
// of them clearly fires more often.
inline std::optional<size_t> best_point(const std::vector<PointResult>& results, const LevelAxis& axis) {
  std::optional<size_t> best;
  const auto consider = [&](size_t point) {
    if (!best || merit_of(results[point]) > merit_of(results[*best])) best = point;
  };
  for (const std::vector<size_t>& series : axis.series) {
    std::optional<size_t> loosest;
    double surest_rate = 0;
    for (const size_t point : std::views::reverse(series)) {
      const PointResult& result = results[point];
      if (!result.is_within_rate || result.per_frame.high < surest_rate) break;
      surest_rate = std::max(surest_rate, result.per_frame.low);
      if (result.efficiency) consider(point);
      loosest = point;
    }
    if (loosest) consider(*loosest);
  }
  return best;
}

// Turns the counts into rates and efficiencies, and chooses the point that keeps most signal within the target.
struct Choice {
  Choice(const Points& swept, std::vector<PointResult> counts, const LevelAxis& axis, std::optional<Rate> wanted)
      : points(swept), results(std::move(counts)), target(wanted), main_variation(axis.variation) {
    estimate(results, target);
    const std::optional<size_t> best = best_point(results, axis);
    if (!best) {
      const auto rate_of = [](const PointResult& result) { return result.rate->value; };
      objection = fmt::format(
          "no setting is within the target rate of {}: the tightest levels are over it, and the lowest rate is {}",
          in_hertz(target->hertz), in_hertz(rate_of(std::ranges::min(results, {}, rate_of))));
    } else if (results[*best].efficiency && results[*best].efficiency->value == 0) {
      objection = fmt::format("no setting{} finds any signal", target ? " within " + in_hertz(target->hertz) : "");
    } else if (target && results[*best].counts_at(*target) < 1 - 1e-12) {
      // Not even a count of 0 would show that a rate is within the target.
      objection =
          fmt::format("no setting can be shown to be within {} on so short an --input", in_hertz(target->hertz));
    } else {
      chosen = best;
    }
  }

  // The point that the reports describe.
  [[nodiscard]] size_t shown() const { return chosen.value_or(0); }

  // A few sentences on the choice, and on the data behind it.
  [[nodiscard]] std::vector<std::string> findings() const {
    const PointResult& result = results[shown()];
    std::vector<std::string> lines{fmt::format("Background: {}{}; {} are counted.",
                                               counted(result.frames.count, "frame"),
                                               result.seconds ? fmt::format(", {:.4g} s", *result.seconds) : "",
                                               result.counted == Counted::frames ? "frames that fire" : "candidates")};
    if (!chosen) {
      lines.push_back(fmt::format("Nothing is chosen, as {}.", objection));
      return lines;
    }
    lines.push_back(fmt::format("The {} setting{}: {}.", result.efficiency ? "most efficient" : "loosest",
                                target ? " within " + in_hertz(target->hertz) : ", with no --target-rate",
                                points.describe(*chosen)));
    lines.push_back(result.rate
                        ? fmt::format("Rate: {} ({} to {}), from a count of {}.", in_hertz(result.rate->value),
                                      in_hertz(result.rate->low), in_hertz(result.rate->high),
                                      with_commas(result.background.count))
                        : fmt::format("Its background count is {}. For a rate, give --frame-rate or a step in time.",
                                      with_commas(result.background.count)));
    if (const auto& efficiency = result.efficiency) {
      const std::string live =
          result.live_fraction == 1 ? "" : fmt::format(", and {:.1f}% of the time is live", 100 * result.live_fraction);
      lines.push_back(fmt::format("Efficiency: {:.1f}% ({:.1f} to {:.1f}), {} of {}{}.", 100 * efficiency->value,
                                  100 * efficiency->low, 100 * efficiency->high, with_commas(result.found.count),
                                  counted(result.signals.count, "signal"), live));
    }
    const auto place = [](const std::optional<double>& point) {
      return point ? fmt::format("at {:.4g}", *point) : "not crossed";
    };
    if (!result.bins.empty())
      lines.push_back(fmt::format("Turn-on: 50% {}, 95% {}.", place(result.turn_on_50), place(result.turn_on_95)));
    return lines;
  }

  // Empty unless the data is too short to resolve the target.
  [[nodiscard]] std::string warning() const {
    if (!target) return "";
    const PointResult& result = results[shown()];
    const double expected = result.counts_at(*target);
    if (expected >= kLeastCount) return "";
    return fmt::format(
        "the data is too short to resolve {}: one count is {}. It takes {} frames to expect {} counts at that rate, "
        "and there are {}",
        in_hertz(target->hertz), in_hertz(target->hertz / expected),
        with_commas(static_cast<u64>(std::min(
            std::ceil(static_cast<double>(result.frames.count) * kLeastCount / expected * (1 - 1e-12)), 1e18))),
        kLeastCount, with_commas(result.frames.count));
  }

  const Points& points;
  std::vector<PointResult> results;
  std::optional<Rate> target;
  size_t main_variation = 0;  // that rates are drawn against
  std::optional<size_t> chosen;
  std::string objection;  // why nothing is chosen
};

}  // namespace sluice::tune
