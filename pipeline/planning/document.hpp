// Edits of a pipeline's document that go by how its keys are declared.
#pragma once

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// Gives a pipeline's sections, and their types, keys and choices, the letter case in which they are declared, so that
// whatever looks into the document need know no other. Names that the user chose, units and paths stay as typed.
void respell_pipeline(Value& document);

// The same pipeline, such that it names the same files wherever it is kept.
Value with_absolute_paths(Value document);

}  // namespace sluice
