// Turns a pipeline's file or text, with the command line's changes, into its settings.
#pragma once

#include "sluice/config/overrides.hpp"
#include "sluice/config/variables.hpp"
#include "sluice/pipeline/planning/spec.hpp"

namespace sluice {

// Both throw an InputError if there is no YAML map to read. Other mistakes go into the spec's findings.
PipelineSpec load_pipeline(const std::filesystem::path& path, const Overrides& overrides = {});
// `name` stands for the file in messages, and paths are relative to it.
PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides = {});

// A pipeline with the command line's changes, before its variables are replaced.
struct Draft {
  Value document;
  Findings findings;
};

// The two above in two halves, for those who alter the draft. See read_spec() for a source that is given.
Draft load_draft(const std::filesystem::path& file_or_name, const Overrides& overrides);
Draft parse_draft(const std::string& text, const std::string& name, const Overrides& overrides);
PipelineSpec read_draft(Draft draft, const Rank& rank = {}, std::unique_ptr<Source> given_source = nullptr);

// The first steps.
std::string read_pipeline_text(const std::filesystem::path& path);
Value parse_document(const std::string& text, const std::string& name, Mistakes& mistakes);

}  // namespace sluice
