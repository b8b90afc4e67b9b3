// Makes a pipeline's paths independent of where its file lies.
#pragma once

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// The same pipeline, such that it names the same files wherever it is kept.
Value with_absolute_paths(Value document);

}  // namespace sluice
