// The state and the counts of each rank, as the report gives them.
#pragma once

#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

// Any thread may use it.
class RankTable {
 public:
  explicit RankTable(FarmReport report) : report_(std::move(report)) {}

  [[nodiscard]] FarmReport report() const { return *report_.read(); }
  void edit(u64 rank, const auto& alter) { alter(report_.edit()->ranks[rank]); }

  void add_work(u64 rank, const WorkDone& work) {
    edit(rank, [&](RankReport& entry) {
      entry.tasks += 1;
      entry.frames.offered += work.frames;
      entry.frames.processed += work.frames;
      entry.overlap_frames += work.overlap_frames;
      entry.busy += work.time;
    });
  }

  // Any `warning` is given as a warning, if the state is a new one.
  void set_state(u64 rank, RankState state, std::string_view warning = "") {
    constexpr std::chrono::seconds kQuietPeriod{10};  // for a rank that keeps coming and going
    const auto report = report_.edit();
    RankReport& entry = report->ranks[rank];
    if (std::exchange(entry.state, state) == state || warning.empty()) return;
    const auto [latest, is_first] = warned_at_.try_emplace({rank, state}, Clock::now());
    if (!is_first && Clock::now() - latest->second < kQuietPeriod) return;
    latest->second = Clock::now();
    log_warning(fmt::format("rank {} on {} {}", rank, entry.host, warning));
  }

 private:
  Guarded<FarmReport> report_;
  std::map<std::pair<u64, RankState>, Clock::time_point> warned_at_;  // under the report's lock
};

}  // namespace sluice::farm
