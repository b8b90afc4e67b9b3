// What `sluice` and `sluice-farm` do differently. They share the parser, and the way a run is made.
#pragma once

#include "sluice/tools/common/runner.hpp"

namespace sluice {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBudgetBroken = 3;

// The options of a command that runs one pipeline.
struct PipelineArguments {
  std::string path;
  Overrides overrides;
  std::optional<std::string> report;
  std::optional<std::string> checkpoint;
  Duration checkpoint_period = std::chrono::seconds(1);
  bool overwrite = false;
  bool quiet = false;

  // As a key of the pipeline, `overwrite` reaches every sink, on every rank.
  void pass_on_overwrite() {
    if (overwrite) overrides.settings.emplace_back("run.overwrite=true");
  }

  // Lets the planner refuse a report that would replace another file of the run.
  void claim_report(std::vector<FileUse>& files) const {
    if (report) files.push_back({*report, {"--report"}, /*written=*/true});
  }
};

// As it stands, this is `sluice`, which does everything in its own process. Each int is an exit status.
class Program : Immovable {
 public:
  virtual ~Program() = default;

  [[nodiscard]] virtual std::string name() const { return "sluice"; }
  [[nodiscard]] virtual bool offers(std::string_view /*command*/) const { return true; }

  virtual int run(const PipelineArguments& arguments);
  virtual int check(const PipelineArguments& arguments);
  // Calls `command` with the place to run its pipelines. A farm does so on its first rank, while the others work.
  virtual int with_runner(const Overrides& /*own*/, const std::function<int(Runner&)>& command) {
    Runner this_process;
    return command(this_process);
  }
};

// Loads and plans the pipeline as `run` would, and refuses a checkpoint that does not suit it.
Plan plan_to_check(const PipelineArguments& arguments);

// With a progress bar, services, the summary and the report. Returns the exit status.
// If they are set, `prepare` may refuse the run, and `complete` adds to its hooks.
int run_to_end(Plan& plan, const PipelineArguments& arguments, const std::function<void(Run&)>& prepare,
               const std::function<RunHooks(RunHooks)>& complete = {});

// Returns the exit status.
int run_command_line(int argc, char** argv, Program& program);

}  // namespace sluice
