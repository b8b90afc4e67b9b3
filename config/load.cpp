#include "sluice/config/load.hpp"

#include <cerrno>
#include <fstream>

#include "sluice/config/yaml.hpp"

namespace sluice {

PipelineSpec parse_pipeline(const std::string& text, const std::string& name, const Overrides& overrides) {
  Findings findings;
  Value document = parse_yaml(text, {name, 1}, findings.mistakes);
  if (document.kind != Value::Kind::map) {
    document.text = document.text.substr(0, 40);
    refuse_value(document, "a pipeline: a map with source, stages, sinks and run");
  }
  apply_overrides(document, overrides, findings.mistakes);
  return read_spec(document, std::move(findings));
}

PipelineSpec load_pipeline(const std::filesystem::path& path, const Overrides& overrides) {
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

  PipelineSpec spec = parse_pipeline(text, path.string(), overrides);
  spec.findings.files.push_back({path, {"the pipeline itself"}});
  return spec;
}

}  // namespace sluice
