// Each command returns its exit status. An InputError from one gives status 2, any other exception 1.
#pragma once

#include "sluice/config/overrides.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBudgetBroken = 3;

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
};

// Loads and plans the pipeline, and prints its warnings.
Plan plan_from(const PipelineArguments& arguments);

// Under mpirun or srun, where `sluice-farm` was probably meant.
void warn_if_one_of_many();

// What `run` and `check` do in this process.
int run_command(const PipelineArguments& arguments);
int check_command(const PipelineArguments& arguments);

}  // namespace sluice
