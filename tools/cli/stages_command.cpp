#include <fmt/format.h>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"

namespace sluice {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct Entry {
  std::string name;
  std::string title;
  std::string summary;
  Rows parameters;
};

template <class Declarer>
Rows describe_parameters(Declarer& declarer) {
  Parameters parameters;
  declarer.declare(parameters);
  Rows rows;
  for (const Parameter& parameter : parameters.list()) {
    const std::string range = parameter.describe_range();
    rows.push_back({parameter.name, parameter.type + (range.empty() ? "" : ", " + range),
                    parameter.is_required ? "required" : parameter.default_text,
                    parameter.help + (parameter.is_changeable ? " Can be changed while running." : "")});
  }
  return rows;
}

std::vector<Entry> reference() {
  std::vector<Entry> entries;
  for (const ComponentType& type : component_types()) {
    entries.push_back({std::string(type.name), fmt::format("{} ({})", type.name, enum_name(type.role)),
                       std::string(type.summary), describe_parameters(*type.create())});
  }
  StageSettings common;
  SourceSettings source;
  RunSettings run;
  FarmSettings farm;
  entries.push_back(
      {"source", "source (common keys)", "Every source takes these beside its own.", describe_parameters(source)});
  entries.push_back(
      {"stage", "stage (common keys)", "Every stage takes these beside its own.", describe_parameters(common)});
  entries.push_back({"run", "run (settings)", "How the whole pipeline runs.", describe_parameters(run)});
  entries.push_back({"farm", "farm (settings)", "How `sluice-farm` shares out the work.", describe_parameters(farm)});
  return entries;
}

std::string as_markdown(const Entry& entry) {
  std::string text = fmt::format("\n## {}\n\n{}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n",
                                 entry.title, entry.summary);
  for (const auto& row : entry.parameters)
    text += fmt::format("| `{}` | {} | {} | {} |\n", row[0], row[1], row[2], row[3]);
  return text;
}

std::string as_text(const Entry& entry) {
  std::string text = fmt::format("{}\n{}\n\n", entry.title, entry.summary);
  for (const auto& row : entry.parameters) {
    const std::string usual = row[2].empty() || row[2] == "required" ? row[2] : "default " + row[2];
    text += fmt::format("  {} ({}{}{})\n      {}\n", row[0], row[1], usual.empty() ? "" : "; ", usual, row[3]);
  }
  return text + "\n";
}

std::vector<std::string> names_in_reference() {
  std::vector<std::string> names;
  for (const Entry& entry : reference()) {
    if (std::ranges::find(names, entry.name) == names.end()) names.push_back(entry.name);
  }
  return names;
}

std::string reference_text(const std::string& type, bool markdown) {
  std::string text;
  Rows overview;
  for (const Entry& entry : reference()) {
    if (type.empty() || type == entry.name) text += markdown ? as_markdown(entry) : as_text(entry);
    overview.push_back({entry.title, entry.summary});
  }
  if (text.empty()) throw InputError(unknown_name("type", type, names_in_reference()));
  if (type.empty() && markdown) {
    text =
        "# Stage reference\n\n`sluice stages --markdown` writes this page. [Stages](stages.md) has the exact "
        "definitions.\n"
        "A *quantity* is a number of counts or samples, or has a unit: `60 GeV`, `20 ns`.\n" +
        text;
  } else if (type.empty()) {
    text = format_table(overview, 2) + "\n`sluice stages TYPE` lists a type's parameters.\n";
  }
  return text;
}

class StagesCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"TYPE", &type_, "One type, or `run` or `farm` for those settings", "TEXT", false, names_in_reference},
            {"--markdown", &markdown_, "Print the whole reference as Markdown"},
            plugin_option(plugins_)};
  }

  int run() override {
    load_plugins(plugins_);
    print_out(reference_text(type_, markdown_));
    return kExitDone;
  }

 private:
  std::string type_;
  bool markdown_ = false;
  std::vector<std::string> plugins_;
};

const CommandRegistration<StagesCommand> kRegistration("stages", "Show the reference of sources, stages and sinks");

}  // namespace
}  // namespace sluice
