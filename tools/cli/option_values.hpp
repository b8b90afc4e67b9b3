#pragma once

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

// Reads an option as a pipeline's key would be. A mistake names the option.
template <class T>
T read_option(const std::string& name, const std::string& text) {
  Mistakes mistakes;
  const Value value = parse_yaml(text, {name}, mistakes);
  mistakes.throw_if_any();
  return Reader<T>::read(value);
}

template <class T>
std::optional<T> read_option(const std::string& name, const std::optional<std::string>& text) {
  return text ? std::optional(read_option<T>(name, *text)) : std::nullopt;
}

}  // namespace sluice
