// What the commands that run a pipeline share.
#pragma once

#include "sluice/tools/cli/program.hpp"
#include "sluice/tools/common/checkpoint_file.hpp"

namespace sluice {

// Loads and plans the pipeline in this process, and opens `checkpoint` if the arguments name one.
Plan plan_from(const PipelineArguments& arguments, std::optional<CheckpointFile>& checkpoint);

// With a progress bar, services, the summary and the report. Returns the exit status.
// If they are set, `prepare` may refuse the run, and `complete` adds to its hooks.
int run_to_end(Plan& plan, const PipelineArguments& arguments, const std::function<void(Run&)>& prepare,
               const std::function<RunHooks(RunHooks)>& complete = {});

}  // namespace sluice
