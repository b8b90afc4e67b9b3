#include "sluice/pipeline/source_variant.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice {
namespace {

struct Entry {
  std::string name;
  std::string kind;
  std::string summary;
  Parameters keys;

  [[nodiscard]] std::string title() const { return fmt::format("{} ({})", name, kind); }
};

std::vector<Entry> reference() {
  std::vector<Entry> entries;
  for (const ComponentType& type : component_types())
    entries.push_back(
        {std::string(type.name), enum_name(type.role), std::string(type.summary), declared_by(*type.create())});
  for (const auto& [key, type] : SourceVariant::all()) {
    const auto usual = std::ranges::find(entries, type.name, &Entry::name);
    entries.insert(usual + 1, {std::string(type.name), fmt::format("source with {}", key), std::string(type.summary),
                               declared_by(*type.create())});
  }
  entries.push_back(
      {"source", "common keys", "Every source takes these beside its own.", declared_by(SourceSettings{})});
  entries.push_back({"stage", "common keys", "Every stage takes these beside its own.", declared_by(StageSettings{})});
  entries.push_back({"run", "settings", "How the whole pipeline runs.", declared_by(RunSettings{})});
  entries.push_back({"farm", "settings", "How `sluice-farm` shares out the work.", declared_by(FarmSettings{})});
  return entries;
}

std::string entry_text(const Entry& entry, bool markdown) {
  std::string text = fmt::format("{}\n{}\n\n", entry.title(), entry.summary);
  if (markdown)
    text = fmt::format("\n## {}\n\n{}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", entry.title(),
                       entry.summary);
  for (const Parameter& key : entry.keys.list()) {
    const std::string type = key.type + (key.describe_range().empty() ? "" : ", " + key.describe_range());
    const std::string usual = key.is_required ? "required" : key.default_text;
    const std::string help = key.help + (key.is_changeable ? " Can be changed while running." : "");
    const std::string remark = usual.empty() ? "" : (key.is_required ? "; " : "; default ") + usual;
    text += markdown ? fmt::format("| `{}` | {} | {} | {} |\n", key.name, type, usual, help)
                     : fmt::format("  {} ({}{})\n      {}\n", key.name, type, remark, help);
  }
  return markdown ? text : text + "\n";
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
  std::vector<std::vector<std::string>> overview;
  for (const Entry& entry : reference()) {
    if (type.empty() || type == entry.name) text += entry_text(entry, markdown);
    overview.push_back({entry.title(), entry.summary});
  }
  if (text.empty()) throw InputError(unknown_name("type", type, names_in_reference()));
  if (!type.empty()) return text;
  if (!markdown) return format_table(overview, 2) + "\n`sluice stages TYPE` lists a type's parameters.\n";
  return "# Stage reference\n\n`sluice stages --markdown` writes this page. [Stages](stages.md) has the exact "
         "definitions.\n"
         "A *quantity* is a number of counts or samples, or has a unit: `60 GeV`, `20 ns`.\n" +
         text;
}

}  // namespace

SLUICE_COMMAND(stages, "Show the reference of sources, stages and sinks") {
  std::string type;
  bool markdown = false;
  line.add("TYPE", type, "One type, or `run` or `farm` for those settings", "TEXT").suggest = names_in_reference;
  line.add("--markdown", markdown, "Print the whole reference as Markdown");
  line.add_plugins();
  line.parse();
  print_out(reference_text(type, markdown));
}

}  // namespace sluice
