// Plans the stages that read candidates.
#pragma once

#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Completes a stage whose feeders, as `named`, are in the plan already. Returns the schema of its candidates.
Schema plan_sifter(const Plan& plan, PlannedStage& stage, std::span<const NamedInput> named, Checker& check);

}  // namespace sluice
