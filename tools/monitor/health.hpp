// Judges from a run's recent reports whether it is healthy, for /healthz and the page.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/report.hpp"

namespace sluice {

// What happened between two reports of one run.
struct Interval {
  Report before;
  Report now;
  double seconds;

  // Of a count that `of` takes from a report. One that is summed from several counters may seem to step back.
  template <class Of>
  [[nodiscard]] double growth(const Of& of) const {
    return std::max(static_cast<double>(of(now)) - static_cast<double>(of(before)), 0.0);
  }
  [[nodiscard]] double frames(u64 FrameCounts::* count) const {
    return growth([&](const Report& report) { return report.frames.*count; });
  }
};

struct Health {
  // A run is healthy at the first two levels.
  enum class Level : std::uint8_t { good, warning, inactive, bad };

  Level level;
  std::string state;
  std::string reason;

  [[nodiscard]] bool healthy() const { return level <= Level::warning; }
};

constexpr auto enum_names(Health::Level /*tag*/) {
  return std::array<std::string_view, 4>{"good", "warning", "inactive", "bad"};
}

// The health of a run that is starting, paused or over. Nothing while it runs.
inline std::optional<Health> health_at_rest(const Report& now) {
  if (now.outcome != Outcome::done) return Health{Health::Level::bad, "failed", now.cause};
  if (now.state == RunState::running) return std::nullopt;
  constexpr std::array kReasons{"the source has not begun; a sink may be waiting for subscribers", "",
                                "no frames are searched until the run is resumed", "the last frames are being searched",
                                "the run is over"};
  return Health{Health::Level::inactive, enum_name(now.state), kReasons.at(static_cast<size_t>(now.state))};
}

// Nothing while all of a farm's ranks take part.
inline std::optional<Health> health_of_ranks(const Report& now) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> troubles;
  for (size_t number = 0; now.farm && number < now.farm->ranks.size(); ++number) {
    const RankReport& rank = now.farm->ranks[number];
    if (rank.is_in_trouble())
      troubles.push_back(fmt::format("rank {} on {}: {}", number, rank.host, enum_name(rank.state)));
  }
  if (troubles.empty()) return std::nullopt;
  const std::string more =
      troubles.size() > kMostNamed ? fmt::format("; and {} more", troubles.size() - kMostNamed) : "";
  troubles.resize(std::min(troubles.size(), kMostNamed));
  return Health{Health::Level::bad, "missing ranks", fmt::format("{}{}", fmt::join(troubles, "; "), more)};
}

// Nothing while every frame is searched in good time. `still` is the seconds since one was last processed, and `period`
// those between frames.
inline std::optional<Health> health_of_flow(const Interval& recent, double still, double period) {
  constexpr double kLongestStill = 5;
  constexpr double kMostHeldBack = 0.1;
  const auto bad = [](const char* state, const std::string& why) { return Health{Health::Level::bad, state, why}; };
  const Report& now = recent.now;
  const std::string lately = fmt::format("the last {:.0f} s", std::max(recent.seconds, 1.0));
  const std::string cause = now.overload.cause.empty() ? "" : ", held up by " + now.overload.cause;

  if (const double skipped =
          recent.growth([](const Report& report) { return Discards::among(report.source_incidents).count; });
      skipped > 0) {
    return bad("skipping input", fmt::format("the source skipped input {:.0f} times in {}; it counts {}", skipped,
                                             lately, Discards::among(now.source_incidents).causes));
  }
  if (still > std::max(kLongestStill, 3 * period)) {
    return now.ring_filled != 0 ? bad("stalled", fmt::format("frames wait, and none was processed for {:.0f} s", still))
                                : bad("no input", fmt::format("no frame has come for {:.0f} s", still));
  }
  if (const double lost = recent.frames(&FrameCounts::overload); lost > 0)
    return bad("dropping", fmt::format("{:.0f} frames found the ring full in {}{}", lost, lately, cause));
  if (const double lost = recent.frames(&FrameCounts::shed); lost > 0)
    return bad("dropping", fmt::format("{:.0f} frames were shed in {} to get back within budget", lost, lately));
  if (const double lost = recent.frames(&FrameCounts::silent); lost > 0)
    return bad("dropping", fmt::format("{:.0f} frames were lost with silent ranks in {}", lost, lately));
  if (const double lost = recent.frames(&FrameCounts::missing); lost > 0)
    return bad("losing input", fmt::format("{:.0f} frames never arrived in {}", lost, lately));
  const double held = recent.growth([](const Report& report) { return seconds_in(report.overload.held_back); });
  if (held > kMostHeldBack * std::max(recent.seconds, 1.0))
    return bad("falling behind", fmt::format("the source waited for {:.1f} s of {}{}", held, lately, cause));
  return std::nullopt;
}

inline Health judge_health(const Interval& recent, double still, double period) {
  if (auto health = health_at_rest(recent.now)) return *health;
  if (auto health = health_of_ranks(recent.now)) return *health;
  if (auto health = health_of_flow(recent, still, period)) return *health;

  const double undelivered = recent.growth([](const Report& report) {
    u64 sum = 0;
    for (const SinkReport& sink : report.sinks) {
      for (const auto& [cause, count] : sink.undelivered) sum += count;
    }
    return sum;
  });
  if (undelivered > 0)
    return {Health::Level::warning, "not delivering", fmt::format("{:.0f} candidates missed a sink", undelivered)};

  std::vector<std::string> late;
  const auto judge = [&](const std::string& subject, const LatencySummary& now, const LatencySummary& before) {
    if (100 * (now.misses - before.misses) > now.blocks - before.blocks) late.push_back(subject);
  };
  for (size_t index = 0; index < recent.now.stages.size(); ++index) {
    const StageReport& stage = recent.now.stages[index];
    judge("stage '" + stage.name + "'", stage.latency, recent.before.stages[index].latency);
  }
  judge("end to end", recent.now.end_to_end, recent.before.end_to_end);
  if (!late.empty())
    return {Health::Level::warning, "over budget",
            fmt::format("over 1% of blocks are late: {}", fmt::join(late, ", "))};
  return {Health::Level::good, "keeping up", "every frame is searched"};
}

}  // namespace sluice
