#include "sluice/tools/replay/replay.hpp"

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/tools/common/attribution.hpp"
#include "sluice/tools/common/settings.hpp"

namespace sluice {
namespace {

// A recording is data, perhaps a stranger's. It may name installed plug-ins, but not make any other file run.
void choose_plugins(const ReplayRequest& request, Value& document) {
  if (!request.plugins.empty()) return document.set(list_of_texts("plugins", request.plugins, {"--plugin"}));
  const auto recorded = find_word(document.items, "plugins", &Value::key);
  if (recorded == document.items.end()) return;
  std::string options;
  for (const Value& entry : recorded->items) options += " --plugin " + entry.text;
  if (std::ranges::any_of(recorded->items, names_plugin_by_path, &Value::text)) {
    throw InputError({request.path},
                     "it was recorded with a plug-in that is not installed, and a recording cannot load one by its "
                     "path. If you trust the code, add" +
                         options);
  }
}

bool is_live_key(const ReplayRequest& request, const Value& member) {
  const std::string key = lower_case(member.key);
  const bool concerns_pace =
      key == "budget" || key == "on_miss" || key == "block" || key == "slots" || key == "in_flight" || key == "wait";
  return key == "device" || key == "cores" || key == "threads" || key == "overwrite" || is_service_key(key) ||
         (concerns_pace && !request.source.speed);
}

// The recorded stages and run settings, less what belonged to the live machine, with the request's changes.
// The planner takes keys in any letter case, so they are looked for in any.
Value settings_from(const ReplayRequest& request, const std::string& recorded, Mistakes& mistakes) {
  Value document = parse_yaml(recorded, {request.path}, mistakes);
  std::erase_if(document.items, [](const Value& section) {
    return same_word(section.key, "source") || same_word(section.key, "sinks");
  });
  for (const char* section : {"run", "stages"})
    erase_keys(document, section, std::bind_front(is_live_key, std::cref(request)));
  choose_plugins(request, document);
  apply_overrides(document, request.overrides, mistakes);
  return document;
}

void refuse_changed_files(const recording::Description& description, const Plan& plan) {
  for (const FileUse& use : plan.files) {
    const auto recorded = description.files.find(use.path);
    if (recorded == description.files.end() || use.origin.name.starts_with("--set") ||
        fingerprint_of(use.path) == recorded->second)
      continue;
    throw InputError(fmt::format(
        "'{}' has changed since the recording. Name the file to use, be it this one, with --set STAGE.KEY=PATH",
        recorded->first));
  }
}

void repeat_change(const ReplayRequest& request, const recording::StoredChange& stored, Run& run) {
  Mistakes mistakes;
  const Value changed = settings_from(request, stored.pipeline, mistakes);
  mistakes.throw_if_any();
  run.set(stored.change.settings, [&](Value& document) { document = changed; }, /*is_patient=*/true);
}

}  // namespace

int replay(ReplayRequest request, const RunReplay& execute) {
  const auto file =
      attributed_to({request.path}, [&] { return recording::RecordFile(std::make_unique<InputFile>(request.path)); });
  const recording::Description& description = file.description();
  if (!request.overrides.device && description.per_device && description.form == Form::cpu)
    request.overrides.device = "cpu";

  auto owned = std::make_unique<ReplaySource>(file, request.source);
  ReplaySource& source = *owned;
  Findings findings{.files = {{request.path, {"the recording"}}}};
  const Value document = settings_from(request, description.pipeline, findings.mistakes);
  PipelineSpec spec = read_spec(document, std::move(findings), std::move(owned));
  std::ranges::copy(request.files, std::back_inserter(spec.findings.files));
  spec.run.replays_changes = true;
  Plan plan = plan_run(std::move(spec), request.overrides);
  refuse_changed_files(description, plan);
  if (description.per_device && (description.form == Form::cpu) != (plan.form == Form::cpu)) {
    log_warning(fmt::format("it was recorded with --device {}, so its results may differ in the last bits",
                            enum_name(description.form)));
  }
  return execute(plan, [&](Run& run) {
    source.on_change = [&](const recording::StoredChange& stored) {
      attributed_to(
          {}, [&] { repeat_change(request, stored, run); }, "cannot replay '" + stored.change.describe() + "': ");
    };
  });
}

}  // namespace sluice
