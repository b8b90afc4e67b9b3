// Looks into a pipeline's document, and edits it.
#pragma once

#include "sluice/pipeline/settings/parameters.hpp"

namespace sluice {

// An absent member has no text and no items.
inline const Value& member_of(const Value& map, std::string_view key) {
  static const Value absent;
  return map.find(key) != nullptr ? *map.find(key) : absent;
}

inline const std::string& stage_name(const Value& stage) {
  return member_of(stage, stage.find("name") != nullptr ? "name" : "type").text;
}

// The keys of a temporary only describe, since the variables that they are bound to are gone.
template <class... Declarers>
Parameters declared_by(Declarers&&... declarers) {
  Parameters parameters;
  (std::forward<Declarers>(declarers).declare(parameters), ...);
  return parameters;
}

// Removes the members that `is_unwanted(member)` from a section, or from each entry of a section that is a list.
void erase_keys(Value& document, std::string_view section, const std::function<bool(const Value&)>& is_unwanted);

// Gives a pipeline's sections, and their types, keys and choices, the letter case in which they are declared, so that
// whatever looks into the document need know no other. Names that the user chose, units and paths stay as typed.
void respell_pipeline(Value& document);

// The same pipeline, such that it names the same files wherever it is kept.
Value with_absolute_paths(Value document);

}  // namespace sluice
