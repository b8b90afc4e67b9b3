// Plans the stages that take over when keys are changed during a run.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Stages planned anew from changed settings, for the running ones to take their values from. See Stage::adopt.
struct Replacements {
  std::unique_ptr<Plan> plan;
  std::vector<std::pair<size_t, const PlannedStage*>> changed;  // by the running stage's place in its plan
  std::shared_ptr<const Pointing> pointing{};                   // see Change::pointing
};

// Touches nothing that runs. Throws an InputError if the new settings are wrong, or differ in what cannot change.
Replacements plan_replacements(const Plan& running, const Value& present, const Value& wanted);

}  // namespace sluice
