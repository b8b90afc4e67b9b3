#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice {
namespace {

// Each begins with a comment that says what it is for.
std::string purpose_of(const std::string& name) {
  const std::string text = read_pipeline_text(find_ready_made(name));
  const std::string line = text.substr(0, std::min(text.find('\n'), text.find(". ")));
  const size_t start = std::min(line.find_first_not_of("# "), line.size());
  return line.substr(start, line.find_last_not_of('.') + 1 - start);
}

// The files that it names stay where they are.
std::string text_to_copy(const std::filesystem::path& path) {
  const PipelineText pipeline{path, read_pipeline_text(path)};
  const Value document = with_absolute_paths(pipeline.parse());
  return edit_yaml(pipeline.text, document).value_or(write_yaml(document));
}

}  // namespace

SLUICE_COMMAND(pipelines, "List the ready-made pipelines, or print one") {
  std::optional<std::string> wanted;
  line.add("NAME", wanted, "Print this one, to copy", "TEXT").suggest = ready_made_names;
  line.parse();
  if (wanted) return print_out(text_to_copy(find_ready_made(*wanted)));
  std::vector<std::vector<std::string>> rows;
  for (const std::string& name : ready_made_names()) rows.push_back({name, purpose_of(name)});
  print_out(format_table(rows, 2) + "\n`sluice run NAME` runs one, and `sluice pipelines NAME` prints it.\n");
}

}  // namespace sluice
