// Lets a pipeline's keys be typed in any letter case.
#pragma once

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// Gives a pipeline's sections, and their types, keys and choices, the letter case in which they are declared, so that
// whatever looks into the document need know no other. Names that the user chose, units and paths stay as typed.
void respell_pipeline(Value& document);

}  // namespace sluice
