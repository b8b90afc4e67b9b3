// What `sluice` and `sluice-farm` do differently. They share their commands and the parser.
#pragma once

#include "sluice/tools/common/runner.hpp"

namespace sluice {

// The options of a command that runs one pipeline.
struct PipelineArguments {
  std::string path;
  Overrides overrides;
  std::optional<std::string> report;
  std::optional<std::string> checkpoint;
  std::string checkpoint_period = "1 s";
  bool overwrite = false;
  bool quiet = false;

  // As a key of the pipeline, `overwrite` reaches every sink, on every rank.
  void pass_on_overwrite() {
    if (overwrite) overrides.settings.emplace_back("run.overwrite=true");
  }

  // Lets the planner refuse a report that would replace another file of the run.
  void claim_report(PipelineSpec& spec) const {
    if (report) spec.findings.files.push_back({*report, {"--report"}, /*written=*/true});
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

// Returns the exit status.
int run_command_line(int argc, char** argv, Program& program);

}  // namespace sluice
