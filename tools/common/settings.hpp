// Reads settings from an option, and lists those that the parts of a pipeline declare.
#pragma once

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/planning/spec.hpp"

namespace sluice {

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

// The keys that all of its role have, and then its own.
inline Parameters keys_of(const ComponentType& type) {
  if (type.role == Role::source) return declared_by(SourceSettings{}, *type.create());
  return type.role == Role::stage ? declared_by(StageSettings{}, *type.create()) : declared_by(*type.create());
}

}  // namespace sluice
