// The state and the counts of each rank, as the report gives them.
#pragma once

#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

// Any thread may use it.
class RankTable {
 public:
  explicit RankTable(FarmReport report) : report_(std::move(report)), warned_at_(report_.ranks.size()) {}

  [[nodiscard]] FarmReport report() const {
    const std::scoped_lock lock(mutex_);
    return report_;
  }

  template <class Edit>
  void edit(u64 rank, const Edit& alter) {
    const std::scoped_lock lock(mutex_);
    alter(report_.ranks[rank]);
  }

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
    const std::scoped_lock lock(mutex_);
    RankReport& entry = report_.ranks[rank];
    if (std::exchange(entry.state, state) == state || warning.empty()) return;
    const auto [latest, is_first] = warned_at_[rank].try_emplace(state, Clock::now());
    if (!is_first && Clock::now() - latest->second < kQuietPeriod) return;
    latest->second = Clock::now();
    log_warning(fmt::format("rank {} on {} {}", rank, entry.host, warning));
  }

 private:
  mutable std::mutex mutex_;
  FarmReport report_;
  std::vector<std::map<RankState, Clock::time_point>> warned_at_;
};

}  // namespace sluice::farm
