#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/running.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/common/typed_value.hpp"

namespace sluice {
namespace {

// Under mpirun or srun, `sluice-farm` was probably meant.
void warn_if_one_of_many() {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  for (const auto& [rank, count] :
       {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (variable(rank) != "0" || variable(count).empty() || variable(count) == "1") continue;
    return log_warning(
        variable(count) +
        " copies were launched, and each runs the whole pipeline. `sluice-farm run` shares the work out");
  }
}

class RunCommand final : public Command {
 public:
  std::vector<Option> options() override { return pipeline_options(arguments_); }
  int run() override {
    arguments_.pass_on_overwrite();
    return program->run(arguments_);
  }

 private:
  PipelineArguments arguments_;
};

const CommandRegistration<RunCommand> kRegistration("run", "Run a pipeline");

}  // namespace

int Program::run(const PipelineArguments& arguments) {
  warn_if_one_of_many();
  catch_signals();
  const auto period = read_typed<Duration>("--checkpoint-every", arguments.checkpoint_period);
  std::optional<CheckpointFile> checkpoint;
  Plan plan = plan_from(arguments, checkpoint);
  return run_to_end(plan, arguments, [&](Run& run) {
    if (checkpoint) checkpoint->attach(run, period);
  });
}

}  // namespace sluice
