#pragma once

#include "sluice/config/overrides.hpp"
#include "sluice/pipeline/planning/spec.hpp"

namespace sluice {

// Both throw an InputError if there is no YAML map to read. Other mistakes go into the spec's findings.
PipelineSpec load_pipeline(const std::filesystem::path& path, const Overrides& overrides = {});
// `name` stands for the file in messages, and paths are relative to it.
PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides = {});

// Their first steps.
std::string read_pipeline_text(const std::filesystem::path& path);
Value parse_document(const std::string& text, const std::string& name, Mistakes& mistakes);

}  // namespace sluice
