#include "sluice/tools/replay/replay.hpp"

#include <fmt/format.h>

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

recording::RecordFile open_recording(const std::string& path) {
  try {
    return recording::RecordFile(std::make_unique<InputFile>(path));
  } catch (const InputError& error) {
    throw InputError({path}, error.what());
  }
}

// A recording is data, perhaps a stranger's. It may name installed plug-ins, but not make any other file run.
void choose_plugins(const Replay::Request& request, Value& document) {
  if (!request.plugins.empty()) {
    Value list{.kind = Value::Kind::list, .key = "plugins"};
    for (const std::string& entry : request.plugins) list.items.push_back(Value::of_text("", entry, {"--plugin"}));
    return document.set(std::move(list));
  }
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

void forget_live_keys(const Replay::Request& request, Value& map) {
  std::erase_if(map.items, [&](const Value& member) {
    const std::string key = lower_case(member.key);
    const bool concerns_pace =
        key == "budget" || key == "on_miss" || key == "block" || key == "slots" || key == "in_flight" || key == "wait";
    return key == "device" || key == "cores" || key == "threads" || key == "overwrite" || is_service_key(key) ||
           (concerns_pace && !request.source.speed);
  });
}

// The recorded stages and run settings, less what belonged to the live machine, with the request's changes.
// The planner takes keys in any letter case, so they are looked for in any.
Value settings_from(const Replay::Request& request, const std::string& recorded, Mistakes& mistakes) {
  Value document = parse_yaml(recorded, {request.path}, mistakes);
  std::erase_if(document.items, [](const Value& section) {
    return same_word(section.key, "source") || same_word(section.key, "sinks");
  });
  for (Value& section : document.items) {
    if (same_word(section.key, "run")) forget_live_keys(request, section);
    for (Value& stage : section.items) {
      if (same_word(section.key, "stages")) forget_live_keys(request, stage);
    }
  }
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

}  // namespace

Replay::Replay(Request request) : request_(std::move(request)), file_(open_recording(request_.path)) {
  const recording::Description& description = file_.description();
  std::optional<std::string>& device = request_.overrides.device;
  if (!device && description.per_device && description.form == Form::cpu) device = "cpu";
}

Plan Replay::plan(const std::function<void(PipelineSpec&)>& claim_files) {
  const recording::Description& description = file_.description();
  auto source = std::make_unique<ReplaySource>(file_, request_.source);
  source_ = source.get();
  Findings findings{.files = {{request_.path, {"the recording"}}}};
  const Value document = settings_from(request_, description.pipeline, findings.mistakes);
  PipelineSpec spec = read_spec(document, std::move(findings), std::move(source));
  claim_files(spec);
  spec.run.replays_changes = true;
  Plan made = plan_run(std::move(spec), request_.overrides);
  refuse_changed_files(description, made);
  if (description.per_device && (description.form == Form::cpu) != (made.form == Form::cpu)) {
    log_warning(fmt::format("it was recorded with --device {}, so its results may differ in the last bits",
                            enum_name(description.form)));
  }
  return made;
}

void Replay::attach(Run& run) {
  source_->on_change = [this, &run](const recording::StoredChange& stored) {
    try {
      Mistakes mistakes;
      const Value changed = settings_from(request_, stored.pipeline, mistakes);
      mistakes.throw_if_any();
      run.set(stored.change.settings, [&](Value& document) { document = changed; }, /*is_patient=*/true);
    } catch (const InputError& error) {
      throw InputError(fmt::format("cannot replay '{}': {}", stored.change.describe(), error.what()));
    }
  };
}

}  // namespace sluice
