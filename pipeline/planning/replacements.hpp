#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Stages planned anew from changed settings, for the running ones to take their values from. See Stage::adopt.
struct Twins {
  std::unique_ptr<Plan> plan;
  std::vector<std::pair<size_t, const PlannedStage*>> changed;  // by the running stage's place in its plan
};

// Touches nothing that runs. Throws an InputError if the new settings are wrong, or differ in what cannot change.
Twins plan_twins(const Plan& running, const Value& present, const Value& wanted);

}  // namespace sluice
