#include "sluice/config/load.hpp"
#include "sluice/tools/cli/checkpoint_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/option_values.hpp"
#include "sluice/tools/cli/runner.hpp"
#include "sluice/tools/cli/running.hpp"
#include "sluice/tools/cli/signals.hpp"

namespace sluice {

namespace {

Plan plan_job(const PipelineArguments& arguments, std::optional<CheckpointFile>& checkpoint) {
  PipelineSpec spec = load_pipeline(arguments.path, arguments.overrides);
  if (arguments.checkpoint) checkpoint.emplace(*arguments.checkpoint).constrain(spec);
  Plan plan = plan_from(std::move(spec), arguments);
  if (checkpoint) checkpoint->adopt(plan);
  return plan;
}

class RunCommand final : public Command {
 public:
  std::vector<Option> options() override { return pipeline_options(arguments_); }
  int run() override {
    arguments_.pass_on_overwrite();
    return runner->run(arguments_);
  }

 private:
  PipelineArguments arguments_;
};

const CommandRegistration<RunCommand> kRegistration("run", "Run a pipeline");

}  // namespace

Plan plan_from(const PipelineArguments& arguments) {
  std::optional<CheckpointFile> checkpoint;
  return plan_job(arguments, checkpoint);
}

void warn_if_one_of_many() {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  for (const auto& [rank, count] :
       {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (variable(rank) != "0" || variable(count).empty() || variable(count) == "1") continue;
    return print_warning(
        variable(count) +
        " copies were launched, and each runs the whole pipeline. `sluice-farm run` shares the work out");
  }
}

int run_command(const PipelineArguments& arguments) {
  catch_signals();
  const auto period = read_option<Duration>("--checkpoint-every", arguments.checkpoint_period);
  std::optional<CheckpointFile> checkpoint;
  Plan plan = plan_job(arguments, checkpoint);
  return run_to_end(plan, arguments, [&](Run& run) {
    if (checkpoint) checkpoint->attach(run, period);
  });
}

}  // namespace sluice
