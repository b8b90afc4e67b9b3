// Says where a mistake was made, when the code that finds it cannot know.
#pragma once

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

// Returns `step()`. An InputError from it gets this origin, and `prefix` before its text.
template <class Step>
auto attributed_to(const Origin& origin, const Step& step, const std::string& prefix = "") {
  try {
    return step();
  } catch (const InputError& error) {
    throw InputError(origin, prefix + error.what());
  }
}

}  // namespace sluice
