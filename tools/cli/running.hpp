// What the commands that run a pipeline share.
#pragma once

#include "sluice/pipeline/run.hpp"
#include "sluice/tools/cli/commands.hpp"

namespace sluice {

// Prints its warnings.
Plan plan_from(PipelineSpec spec, const PipelineArguments& arguments);

// With a progress bar, services, the summary and the report. `prepare` may refuse the run. Returns the exit status.
int run_to_end(Plan& plan, const PipelineArguments& arguments, const std::function<void(Run&)>& prepare);

}  // namespace sluice
