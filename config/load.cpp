#include "sluice/config/load.hpp"

#include <cerrno>
#include <fstream>

#include "sluice/config/ready_made.hpp"
#include "sluice/config/yaml.hpp"

namespace sluice {
namespace {

Draft parse_draft(const std::string& text, const std::string& name, const Overrides& overrides) {
  Draft draft;
  draft.document = parse_document(text, name, draft.findings.mistakes);
  apply_overrides(draft.document, overrides, draft.findings.mistakes);
  return draft;
}

}  // namespace

Value parse_document(const std::string& text, const std::string& name, Mistakes& mistakes) {
  Value document = parse_yaml(text, {name, 1}, mistakes);
  if (document.kind != Value::Kind::map) {
    document.text = document.text.substr(0, 40);
    refuse_value(document, "a pipeline: a map with source, stages, sinks and run");
  }
  return document;
}

PipelineSpec read_draft(Draft draft, const Rank& rank) {
  // A value that is left as it was would draw a second mistake.
  Mistakes mistakes;
  replace_variables(draft.document, rank, mistakes);
  mistakes.throw_if_any();
  return read_spec(draft.document, std::move(draft.findings));
}

PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides) {
  return read_draft(parse_draft(text, name, overrides));
}

std::string read_pipeline_text(const std::filesystem::path& path) {
  constexpr std::streamsize kLargest = 4 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargest, '\0');
  if (file) file.read(text.data(), kLargest);
  if (!file.is_open() || file.bad()) {
    const std::string cause = std::generic_category().message(errno);
    throw InputError({path.string()}, "cannot read the pipeline: " + cause);
  }
  if (file.gcount() == kLargest)
    throw InputError({path.string()}, "this is too large to be a pipeline; data goes after --input");
  text.resize(static_cast<size_t>(file.gcount()));
  return text;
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
