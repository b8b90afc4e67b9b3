// Reads settings: from a pipeline's document, from an option, and as the parts of a pipeline declare them.
#pragma once

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/registry.hpp"

namespace sluice {

// An absent member has no text and no items.
inline const Value& member_of(const Value& map, std::string_view key) {
  static const Value absent;
  return map.find(key) != nullptr ? *map.find(key) : absent;
}

inline const std::string& stage_name(const Value& stage) {
  return member_of(stage, stage.find("name") != nullptr ? "name" : "type").text;
}

inline Value list_of_texts(const std::string& key, const std::vector<std::string>& texts, const Origin& origin) {
  Value list{.kind = Value::Kind::list, .key = key, .origin = origin};
  for (const std::string& text : texts) list.items.push_back(Value::of_text("", text, origin));
  return list;
}

// Reads an option's text as the value of a key would be read. An InputError begins with `name`.
template <class T>
T read_typed(const std::string& name, const std::string& text) {
  Mistakes mistakes;
  const Value value = parse_yaml(text, {name}, mistakes);
  mistakes.throw_if_any();
  return Reader<T>::read(value);
}

template <class T>
std::optional<T> read_typed(const std::string& name, const std::optional<std::string>& text) {
  return text ? std::optional(read_typed<T>(name, *text)) : std::nullopt;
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
