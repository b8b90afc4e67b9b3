#include <fmt/format.h>

#include "sluice/config/load.hpp"
#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/planning/paths.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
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

class InitCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return file_.options_with({{"--output", &output_, "Write it to this new file; - is standard output", "FILE"}});
  }

  int run() override {
    std::error_code absent;
    if (output_ != "-" && std::filesystem::exists(std::filesystem::symlink_status(output_, absent)))
      throw InputError({"--output"}, "'" + output_ + "' exists, and is left as it is; give another name");
    OutputFile output(output_);
    load_plugins(file_.plugins);
    Plan reading = plan_reading({file_.path}, file_.settings);
    const std::string text = pipeline_for(reading);
    output.begin();
    output.write(text);
    output.close();
    if (output_ != "-") print_note(fmt::format("wrote {0}; `sluice run {0}` runs it\n", output_));
    if (file_.path != "-") warn_unless_it_plans(text);
    return kExitDone;
  }

 private:
  [[nodiscard]] std::string pipeline_for(Plan& reading) const {
    Value plugins{.kind = Value::Kind::list, .key = "plugins"};
    for (const std::string& plugin : file_.plugins) plugins.items.push_back(Value::of_text("", plugin, {}));
    Value document = reading.document;
    document.set(plugins);
    document = with_absolute_paths(std::move(document));
    escape_variables(document);

    const Starter starter = starter_for(reading);
    std::string text = starter.purpose +
                       "#\n# `sluice check` shows how it would run, `sluice stages TYPE` lists a stage's keys, and "
                       "`sluice tune` finds levels.\n\n";
    if (!plugins.items.empty()) text += write_member(*document.find("plugins")) + "\n\n";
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
  void warn_unless_it_plans(const std::string& text) const {
    try {
      make_plan(parse_pipeline(text, output_ == "-" ? "the pipeline" : output_), {.cpu_only = true});
    } catch (const InputError& error) {
      for (const Mistake& mistake : error.mistakes())
        log_warning(fmt::format("it will not run as it is: {}: {}", mistake.origin.describe(), mistake.cause));
    }
  }

  FileArguments file_;
  std::string output_ = "-";
};

const CommandRegistration<InitCommand> kRegistration("init", "Write a commented starting pipeline that suits a file");

}  // namespace
}  // namespace sluice::init
