// Chooses the stages that `sluice init` suggests for a file.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::init {

// The part of a starting pipeline that depends on the kind of data. Each is commented YAML.
struct Starter {
  std::string purpose;      // one line
  std::string source_keys;  // beyond those that were typed
  std::string stages;       // and any section after them
};

// It may read the start of the plan's source, to set a level.
Starter starter_for(Plan& reading);

}  // namespace sluice::init
