#pragma once

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/cli/commands.hpp"

namespace sluice {

struct PipelineText {
  std::string path;  // that messages name, and that its paths are relative to
  std::string text;
};

// Where pipelines are run. This one is the process itself; a farm and Python are others.
class Runner : Immovable {
 public:
  virtual ~Runner() = default;

  [[nodiscard]] virtual std::string program() const { return "sluice"; }
  [[nodiscard]] virtual bool offers(std::string_view /*command*/) const { return true; }

  virtual int run(const PipelineArguments& arguments) {
    warn_if_one_of_many();
    return run_command(arguments);
  }
  virtual int check(const PipelineArguments& arguments) { return check_command(arguments); }

  // For a command that makes plans of its own. It begins with this, and goes on only if it returns true: otherwise
  // the process has done its part for another.
  virtual bool join(const Overrides& /*own*/) { return true; }
  [[nodiscard]] virtual PipelineText pipeline_text(const std::string& typed) const {
    const std::filesystem::path path = find_pipeline(typed);
    return {path, read_pipeline_text(path)};
  }
  virtual Plan plan(PipelineSpec spec, const PlanOptions& options) { return make_plan(std::move(spec), options); }
  virtual Report execute(Plan& plan, const RunHooks& hooks) { return run_plan(plan, hooks); }
};

// Returns the exit status.
int run_command_line(int argc, char** argv, Runner& runner);

}  // namespace sluice
