#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/init/starter.hpp"
#include "sluice/tools/common/reading.hpp"

namespace sluice::init {
namespace {

// So that a file's name is not taken for a variable.
void escape_variables(Value& value) {
  for (Value& item : value.items) escape_variables(item);
  for (size_t at = 0; (at = value.text.find("${", at)) != std::string::npos; at += 3) value.text.insert(at, "$");
}

std::string indented_member(Value member) {
  if (member.key == "path" && member.items.size() == 1) member = Value::of_text("path", member.items[0].text, {});
  return "  " + write_member(member) + "\n";
}

std::string pipeline_for(Plan& reading, const std::vector<std::string>& plugins) {
  Value document = reading.document;
  document.set(list_of_texts("plugins", plugins, {}));
  document = with_absolute_paths(std::move(document));
  escape_variables(document);

  const Starter starter = starter_for(reading);
  if (!starter.question.empty()) log_warning(starter.question);
  std::string text = starter.purpose +
                     "#\n# `sluice check` shows how it would run, `sluice stages TYPE` lists a stage's keys, and "
                     "`sluice tune` finds levels.\n\n";
  if (!plugins.empty()) text += write_member(*document.find("plugins")) + "\n\n";
  text += fmt::format("source:\n  # {}: {}. --input reads another file in its place.\n", reading.source_info.format,
                      printable_line(reading.source_info.stream.describe()));
  for (const Value& member : document.find("source")->items) text += indented_member(member);
  return text + starter.source_keys + "\n" + starter.stages + R"(
# Candidates go to standard output, unless there are sinks:
# sinks:
#   - {type: file, path: candidates.jsonl}
#   - {type: zmq, bind: "tcp://127.0.0.1:5555"}
)";
}

// It is still worth having, as something to mend.
void warn_unless_it_plans(const std::string& text, const std::string& name) {
  try {
    make_plan(parse_pipeline(text, name), {.cpu_only = true});
  } catch (const InputError& error) {
    for (const Mistake& mistake : error.mistakes())
      log_warning(fmt::format("it will not run as it is: {}: {}", mistake.origin.describe(), mistake.cause));
  }
}

}  // namespace

SLUICE_COMMAND(init, "Write a commented starting pipeline that suits a file") {
  FileOptions file(line);
  std::string path = "-";
  line.add("--output", path, "Write it to this new file; - is standard output", "FILE");
  line.parse();

  std::error_code absent;
  if (path != "-" && std::filesystem::exists(std::filesystem::symlink_status(path, absent)))
    throw InputError({"--output"}, "'" + path + "' exists, and is left as it is; give another name");
  OutputFile output(path);
  Plan reading = plan_reading({file.path}, file.settings);
  const std::string text = pipeline_for(reading, *line.plugins);
  output.begin();
  output.write(text);
  output.close();
  if (path != "-") print_note(fmt::format("wrote {0}; `sluice run {0}` runs it\n", path));
  if (file.path != "-") warn_unless_it_plans(text, path == "-" ? "the pipeline" : path);
}

}  // namespace sluice::init
