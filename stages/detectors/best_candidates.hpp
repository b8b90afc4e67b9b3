// The form of `max_find` that reads candidates.
#pragma once

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// `max_find` with `by`: it ranks another stage's candidates, and not a stream's elements.
std::unique_ptr<Stage> make_best_candidates();

}  // namespace sluice
