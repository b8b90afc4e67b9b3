// Puts the sums over ranks with inputs of their own in place of what the collector has counted of their stages.
#pragma once

#include <set>

#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

inline void add_counts(FrameCounts& sum, const FrameCounts& more) {
  for (u64 FrameCounts::* count :
       {&FrameCounts::offered, &FrameCounts::processed, &FrameCounts::shed, &FrameCounts::abandoned,
        &FrameCounts::overload, &FrameCounts::paused, &FrameCounts::silent, &FrameCounts::missing, &FrameCounts::gaps,
        &FrameCounts::masked, &FrameCounts::partly_searched})
    sum.*count += more.*count;
}

inline void add_counts(CountTable& sum, const CountTable& more) {
  for (size_t row = 0; row < std::min(sum.rows.size(), more.rows.size()); ++row) {
    std::vector<u64>& counts = sum.rows[row].counts;
    for (size_t column = 0; column < std::min(counts.size(), more.rows[row].counts.size()); ++column)
      counts[column] += more.rows[row].counts[column];
  }
}

// Figures may be shares or constants, which have no sum. The greatest shows whether any rank has trouble.
inline void add_counts(StageReport& sum, const StageReport& more) {
  sum.latency.add(more.latency);
  if (sum.candidates) *sum.candidates += more.candidates.value_or(0);
  if (sum.dead_frames) *sum.dead_frames += more.dead_frames.value_or(0);
  for (size_t table = 0; table < std::min(sum.tables.size(), more.tables.size()); ++table)
    add_counts(sum.tables[table], more.tables[table]);
  for (const auto& [name, value] : more.figures) {
    double& greatest = sum.figures.try_emplace(name, value).first->second;
    greatest = std::max(greatest, value);
  }
  for (const auto& [name, holds] : more.flags) sum.flags[name] = sum.flags[name] || holds;
}

inline void add_rank(Report& farm, u64 number, const Report& rank, const std::set<std::string>& relayed) {
  add_counts(farm.frames, rank.frames);
  farm.nan_samples += rank.nan_samples;
  for (const auto& [cause, count] : rank.source_incidents) farm.source_incidents[cause] += count;
  farm.end_to_end.add(rank.end_to_end);
  for (const StageReport& stage : rank.stages) {
    if (relayed.contains(stage.name))
      add_counts(*std::ranges::find(farm.stages, stage.name, &StageReport::name), stage);
  }
  farm.sinks.insert(farm.sinks.end(), rank.sinks.begin(), rank.sinks.end());

  farm.ring_slots += rank.ring_slots;
  farm.ring_filled += rank.ring_filled;
  Overload& overload = farm.overload;
  if (rank.overload.times > overload.times) {
    overload.cause = rank.overload.cause.empty() ? "" : fmt::format("{} on rank {}", rank.overload.cause, number);
    overload.share = rank.overload.share;
  }
  if (rank.ring_slots != 0) overload.policy = rank.overload.policy;
  overload.times += rank.overload.times;
  overload.held_back += rank.overload.held_back;

  // A rank's failure shows only at the end, since the other ranks go on.
  if (farm.state == RunState::ended && farm.outcome == Outcome::done && rank.outcome != Outcome::done) {
    farm.outcome = rank.outcome;
    farm.cause = about_rank(number) + rank.cause;
  }
}

inline void add_up(std::span<const Report> ranks, const Plan& plan, Report& farm) {
  std::set<std::string> relayed;
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_relayed) continue;
    relayed.insert(stage.name);
    for (const PlannedStage& absorbed : stage.absorbed) relayed.insert(absorbed.name);
    if (auto& candidates = farm.stages[stage.number].candidates) candidates = 0;
  }
  // The farm's own menus saw each frame once, and the live fraction counts it once for each rank.
  for (StageReport& stage : farm.stages) {
    if (stage.dead_frames && !relayed.contains(stage.name)) *stage.dead_frames *= static_cast<double>(ranks.size());
  }
  farm.frames = {};
  farm.end_to_end = {};
  farm.overload = {.policy = farm.overload.policy};
  farm.ring_filled = 0;
  const u64 own_slots = std::exchange(farm.ring_slots, 0);
  for (u64 number = 0; number < ranks.size(); ++number) add_rank(farm, number, ranks[number], relayed);
  if (farm.ring_slots == 0) farm.ring_slots = own_slots;
}

}  // namespace sluice::farm
