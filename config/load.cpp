#include "sluice/config/load.hpp"

#include "sluice/config/ready_made.hpp"
#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/text/text_file.hpp"

namespace sluice {

Draft parse_draft(const std::string& text, const std::string& name, const Overrides& overrides) {
  Draft draft;
  draft.document = parse_document(text, name, draft.findings.mistakes);
  apply_overrides(draft.document, overrides, draft.findings.mistakes);
  return draft;
}

Value parse_document(const std::string& text, const std::string& name, Mistakes& mistakes) {
  Value document = parse_yaml(text, {name, 1}, mistakes);
  if (document.kind != Value::Kind::map) {
    document.text = document.text.substr(0, 40);
    refuse_value(document, "a pipeline: a map with source, stages, sinks and run");
  }
  respell_pipeline(document);
  return document;
}

PipelineSpec read_draft(Draft draft, const Rank& rank, std::unique_ptr<Source> given_source) {
  // A value that is left as it was would draw a second mistake.
  Mistakes mistakes;
  replace_variables(draft.document, rank, mistakes);
  mistakes.throw_if_any();
  return read_spec(draft.document, std::move(draft.findings), std::move(given_source));
}

PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides) {
  return read_draft(parse_draft(text, name, overrides));
}

std::string read_pipeline_text(const std::filesystem::path& path) {
  constexpr size_t kLargest = size_t{4} << 20U;
  try {
    return read_text(path, kLargest, "a pipeline; data goes after --input");
  } catch (const InputError& error) {
    throw InputError({path.string()}, std::string("cannot read the pipeline: ") + error.what());
  }
}

Draft load_draft(const std::filesystem::path& file_or_name, const Overrides& overrides) {
  const std::filesystem::path path = find_pipeline(file_or_name);
  Draft draft = parse_draft(read_pipeline_text(path), path.string(), overrides);
  draft.findings.files.push_back({.path = path, .origin = {"the pipeline itself"}, .holds_settings = true});
  return draft;
}

PipelineSpec load_pipeline(const std::filesystem::path& path, const Overrides& overrides) {
  return read_draft(load_draft(path, overrides));
}

}  // namespace sluice
