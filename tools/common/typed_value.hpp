// Reads a value that a user typed outside a pipeline file, as the value of a key would be read.
#pragma once

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

// An InputError begins with `name`.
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

}  // namespace sluice
