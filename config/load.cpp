#include "sluice/config/load.hpp"

#include <cerrno>
#include <fstream>

#include "sluice/config/yaml.hpp"

namespace sluice {

Value parse_document(const std::string& text, const std::string& name, Mistakes& mistakes) {
  Value document = parse_yaml(text, {name, 1}, mistakes);
  if (document.kind != Value::Kind::map) {
    document.text = document.text.substr(0, 40);
    refuse_value(document, "a pipeline: a map with source, stages, sinks and run");
  }
  return document;
}

PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides) {
  Findings findings;
  Value document = parse_document(text, name, findings.mistakes);
  apply_overrides(document, overrides, findings.mistakes);
  return read_spec(document, std::move(findings));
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

PipelineSpec load_pipeline(const std::filesystem::path& path, const Overrides& overrides) {
  PipelineSpec spec = parse_pipeline(read_pipeline_text(path), path.string(), overrides);
  spec.findings.files.push_back({.path = path, .origin = {"the pipeline itself"}, .holds_settings = true});
  return spec;
}

}  // namespace sluice
