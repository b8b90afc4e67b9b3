// Writes values as YAML, and changes a user's file without losing its comments.
#pragma once

#include <optional>

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// The YAML text, changed as little as it takes to hold `wanted`. Nothing if that fails, as it may with anchors.
std::optional<std::string> edit_yaml(const std::string& text, const Value& wanted);

// A map's member as "key: value", on one line.
std::string write_member(const Value& member);

// A map as a document, with a line for each entry of its lists.
std::string write_yaml(const Value& document);

}  // namespace sluice
