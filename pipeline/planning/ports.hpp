// Plans the edges at a stage's inputs and outputs.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Before the stage's plan(): tells it what its side inputs are.
void describe_sides(const Plan& plan, PlannedStage& stage, u64 main_stride);
// Once its reach is known: makes it wait for its side inputs, and works out how much of each must be kept.
void plan_sides(const Plan& plan, PlannedStage& stage, Checker& check);
// Adds an edge for each of a transform's outputs.
void add_outputs(Plan& plan, PlannedStage& stage, Transform::Description description);
// Once all stages are planned: finds the finders whose NaNs would hide a veto.
void find_veto_cells(Plan& plan);

}  // namespace sluice
