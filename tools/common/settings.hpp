// Looks into a pipeline's document, and lists the keys that its parts declare.
#pragma once

#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/registry.hpp"

namespace sluice {

// An absent member has no text and no items.
inline const Value& member_of(const Value& map, std::string_view key) {
  static const Value absent;
  return map.find(key) != nullptr ? *map.find(key) : absent;
}

inline const std::string& name_of(const Value& stage) {
  return member_of(stage, stage.find("name") != nullptr ? "name" : "type").text;
}

inline Value list_of_texts(const std::string& key, const std::vector<std::string>& texts, const Origin& origin) {
  Value list{.kind = Value::Kind::list, .key = key, .origin = origin};
  for (const std::string& text : texts) list.items.push_back(Value::of_text("", text, origin));
  return list;
}

// The keys only describe, since the variables that they are bound to may be gone.
template <class... Declarers>
Parameters declared_by(Declarers&&... declarers) {
  Parameters parameters;
  (std::forward<Declarers>(declarers).declare(parameters), ...);
  return parameters;
}

// The keys that all of its role have, and then its own.
inline Parameters keys_of(const ComponentType& type) {
  if (type.role == Role::source) return declared_by(SourceSettings{}, *type.create());
  return type.role == Role::stage ? declared_by(StageSettings{}, *type.create()) : declared_by(*type.create());
}

}  // namespace sluice
