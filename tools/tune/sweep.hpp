// Plans and runs all the points of a sweep.
#pragma once

#include <set>

#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/tune/scorer.hpp"

namespace sluice::tune {

struct SweepOptions {
  Value pipeline;  // as its file has it
  Overrides overrides;
  std::vector<std::string> signal_inputs;
  std::optional<Value> injection;  // an `inject` stage
  BackgroundOptions background;
  SignalOptions signal;
  std::vector<FileUse> files;  // that the caller reads and writes
  bool needs_rate = false;
};

// Runs every point, in as few passes over the data as can be: one for each source that is described.
class Sweep : Immovable {
 public:
  // Plans them all. Throws an InputError.
  Sweep(const Points& points, const SweepOptions& options, Runner& runner);

  [[nodiscard]] const std::optional<LevelAxis>& level_axis() const { return level_axis_; }
  [[nodiscard]] size_t passes() const { return passes_.size(); }
  // In the first pass.
  [[nodiscard]] size_t stages() const { return stages_; }

  // Runs the passes, which can be done once. Throws if `keep_going` stops one.
  std::vector<PointCounts> run(const std::function<bool(const Progress&)>& keep_going);

 private:
  struct Group;
  struct Pass {
    std::unique_ptr<Plan> plan;
    const Scorer* scorer;
  };

  [[nodiscard]] Value document_at(size_t point, const Value& base) const;
  void add_variants(const std::vector<size_t>& points, const Value& base, bool reads_signal,
                    std::map<std::string, Group>& groups) const;
  void plan_passes(const Overrides& overrides, bool reads_signal);
  void plan_pass(Group group);
  void warn_once(const std::string& warning);

  const Points& points_;
  const SweepOptions& options_;
  Runner& runner_;
  std::optional<LevelAxis> level_axis_;
  std::vector<Pass> passes_;
  size_t stages_ = 0;
  std::set<std::string> warnings_;
};

}  // namespace sluice::tune
