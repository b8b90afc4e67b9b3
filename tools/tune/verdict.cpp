#include "sluice/tools/tune/verdict.hpp"

#include <fmt/format.h>

#include <ranges>

#include "sluice/tools/common/wording.hpp"

namespace sluice::tune {
namespace {

// A rate is then known to a third.
constexpr double kLeastCount = 10;

std::string in_hertz(double rate) {
  return format_rate(rate) + "Hz";
}

}  // namespace

Verdict::Verdict(const Points& swept, std::vector<PointCounts> counted, const std::optional<LevelAxis>& level_axis,
                 std::optional<Rate> wanted)
    : points(swept),
      results(std::move(counted)),
      target(wanted),
      main_variation(level_axis ? level_axis->variation : 0) {
  estimate();
  for (size_t point = 0; point < points.size(); ++point) {
    if (!level_axis) {
      if (rows[point].is_within_rate) consider(point);
    } else if (points.index_at(point, main_variation) == 0) {
      consider_levels(point, *level_axis);
    }
  }
  objection = find_objection();
  if (!objection.empty()) chosen.reset();
}

// Under the baseline a discriminator's rate falls again, so a level counts only if all tighter ones fit too, and none
// of them clearly fires more often.
void Verdict::consider_levels(size_t first, const LevelAxis& axis) {
  std::optional<size_t> loosest;
  double surest_rate = 0;
  for (const size_t index : std::views::reverse(axis.order)) {
    const size_t next = first + (index * points.stride_of(main_variation));
    if (!rows[next].is_within_rate || rows[next].per_frame.high < surest_rate) break;
    surest_rate = std::max(surest_rate, rows[next].per_frame.low);
    if (rows[next].efficiency) consider(next);
    loosest = next;
  }
  if (loosest) consider(*loosest);
}

std::string Verdict::find_objection() const {
  if (!chosen) {
    const auto rate_of = [](const Row& row) { return row.rate->value; };
    return fmt::format(
        "no setting is within the target rate of {}: the tightest levels are over it, and the lowest rate is {}",
        in_hertz(target->hertz), in_hertz(rate_of(std::ranges::min(rows, {}, rate_of))));
  }
  const Row& best = rows[*chosen];
  if (best.efficiency && best.efficiency->value == 0)
    return fmt::format("no setting{} finds any signal", target ? " within " + in_hertz(target->hertz) : "");
  // Not even a count of 0 would show that a rate is within the target.
  if (target && target->hertz * *results[*chosen].exposure->seconds < 1 - 1e-12)
    return fmt::format("no setting can be shown to be within {} on so short an --input", in_hertz(target->hertz));
  return "";
}

void Verdict::estimate() {
  std::map<std::pair<u64, u64>, Estimate> known;  // neighbouring levels often have the same counts
  const auto estimate_of = [&](u64 count, u64 trials) {
    const auto [entry, is_new] = known.try_emplace({count, trials});
    if (is_new) entry->second = trials == 0 ? poisson_mean(count) : binomial_share(count, trials);
    return entry->second;
  };
  for (const PointCounts& result : results) {
    const Exposure& exposure = *result.exposure;
    const auto frames = static_cast<double>(exposure.frames);
    Row& row = rows.emplace_back();
    row.per_frame = exposure.counted == Counted::frames ? estimate_of(result.background, exposure.frames)
                                                        : estimate_of(result.background, 0).times(1 / frames);
    if (exposure.seconds) row.rate = row.per_frame.times(frames / *exposure.seconds);
    if (target) row.is_within_rate = row.rate->value <= target->hertz * (1 + 1e-12);
    if (!result.totals) continue;
    row.efficiency = estimate_of(result.signals, result.totals->signals).times(result.live_fraction);
    row.turn_on_50 = turn_on_point(result.totals->bins, result.binned, 0.5);
    row.turn_on_95 = turn_on_point(result.totals->bins, result.binned, 0.95);
  }
}

void Verdict::consider(size_t point) {
  const auto merit = [&](size_t index) {
    const Row& row = rows[index];
    const double rate = row.rate.value_or(row.per_frame).value;
    return row.efficiency ? std::pair(row.efficiency->value, -rate) : std::pair(rate, 0.0);
  };
  if (!chosen || merit(point) > merit(*chosen)) chosen = point;
}

std::string Verdict::describe(size_t point) const {
  return fmt::format("{}", fmt::join(points.settings_at(point), ", "));
}

std::vector<std::string> Verdict::findings() const {
  const PointCounts& result = results[chosen.value_or(0)];
  const Exposure& exposure = *result.exposure;
  std::vector<std::string> lines{fmt::format("Background: {}{}; {} are counted.", counted(exposure.frames, "frame"),
                                             exposure.seconds ? fmt::format(", {:.4g} s", *exposure.seconds) : "",
                                             exposure.counted == Counted::frames ? "frames that fire" : "candidates")};
  if (!chosen) {
    lines.push_back(fmt::format("Nothing is chosen, as {}.", objection));
    return lines;
  }
  const Row& row = rows[*chosen];
  lines.push_back(fmt::format("The {} setting{}: {}.", row.efficiency ? "most efficient" : "loosest",
                              target ? " within " + in_hertz(target->hertz) : ", with no --target-rate",
                              describe(*chosen)));
  lines.push_back(row.rate
                      ? fmt::format("Rate: {} ({} to {}), from a count of {}.", in_hertz(row.rate->value),
                                    in_hertz(row.rate->low), in_hertz(row.rate->high), with_commas(result.background))
                      : fmt::format("Its background count is {}. For a rate, give --frame-rate or a step in time.",
                                    with_commas(result.background)));
  if (const auto& efficiency = row.efficiency) {
    const std::string live =
        result.live_fraction == 1 ? "" : fmt::format(", and {:.1f}% of the time is live", 100 * result.live_fraction);
    lines.push_back(fmt::format("Efficiency: {:.1f}% ({:.1f} to {:.1f}), {} of {}{}.", 100 * efficiency->value,
                                100 * efficiency->low, 100 * efficiency->high, with_commas(result.signals),
                                counted(result.totals->signals, "signal"), live));
  }
  const auto place = [](const std::optional<double>& point) {
    return point ? fmt::format("at {:.4g}", *point) : "not crossed";
  };
  if (!result.binned.empty())
    lines.push_back(fmt::format("Turn-on: 50% {}, 95% {}.", place(row.turn_on_50), place(row.turn_on_95)));
  return lines;
}

std::string Verdict::doubt() const {
  if (!target) return "";
  const Exposure& exposure = *results[chosen.value_or(0)].exposure;
  const double expected = target->hertz * *exposure.seconds;
  if (expected >= kLeastCount) return "";
  return fmt::format(
      "the data is too short to resolve {}: one count is {}. It takes {} frames to expect {} counts at that rate, "
      "and there are {}",
      in_hertz(target->hertz), in_hertz(1 / *exposure.seconds),
      with_commas(static_cast<u64>(
          std::min(std::ceil(static_cast<double>(exposure.frames) * kLeastCount / expected * (1 - 1e-12)), 1e18))),
      kLeastCount, with_commas(exposure.frames));
}

}  // namespace sluice::tune
