// Reads YAML into values that remember where they were typed.
#pragma once

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// Reads one YAML document. Syntax errors throw an InputError; repeated keys go into `mistakes`.
// For a file, `origin` has line 1 and values get their own lines. For an option it has line 0.
Value parse_yaml(const std::string& text, const Origin& origin, Mistakes& mistakes);

// The same text at the same places, but such that yaml-cpp takes each ${...} for plain text.
std::string with_variables_hidden(std::string text);

}  // namespace sluice
