// What the commands that run a pipeline share.
#pragma once

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/cli/commands.hpp"

namespace sluice {

// With no `options`, it prints its warnings.
Plan plan_from(PipelineSpec spec, const PipelineArguments& arguments, std::optional<PlanOptions> options = {});

// With a progress bar, services, the summary and the report. Returns the exit status.
// If they are set, `prepare` may refuse the run, and `complete` adds to its hooks.
int run_to_end(Plan& plan, const PipelineArguments& arguments, const std::function<void(Run&)>& prepare,
               const std::function<RunHooks(RunHooks)>& complete = {});

}  // namespace sluice
