// The steps of make_plan, in order.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Resolves inputs, orders the stages, and has each describe its output. With no source edge, it checks what it can.
void plan_graph(PipelineSpec& spec, Plan& plan);

void check_file_uses(Findings& findings);

// Gives each stage its form and opens the devices.
void place_stages(const PipelineSpec& spec, const PlanOptions& options, Plan& plan);

// Sizes blocks and buffers, and refuses what will not fit.
void size_buffers(const PipelineSpec& spec, Plan& plan);

}  // namespace sluice
