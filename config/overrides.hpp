// Applies --input, --output, --set and their like to a pipeline's document.
#pragma once

#include <optional>

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// What the command line changes in a pipeline.
struct Overrides {
  std::vector<std::string> inputs;
  Origin input_origin{"--input"};
  std::optional<std::string> output;
  std::optional<std::string> record;
  std::optional<std::string> device;
  std::optional<std::string> block;
  std::optional<std::string> monitor;
  std::optional<std::string> control;
  std::vector<std::string> settings;  // each NAME.KEY=VALUE
};

// Each is NAME.KEY=VALUE. Throws an InputError.
void apply_settings(Value& document, const std::vector<std::string>& settings);

// Also gives a pipeline with no sinks its default one.
void apply_overrides(Value& document, const Overrides& overrides, Mistakes& mistakes);

}  // namespace sluice
