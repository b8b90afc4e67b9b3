#include <fmt/format.h>

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/running.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/common/service.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/replay/replay_source.hpp"

namespace sluice {
namespace {

class ReplayCommand final : public Command {
 public:
  std::vector<Option> options() override {
    Overrides& overrides = arguments_.overrides;
    return {{"RECORDING", &arguments_.path, "What `sluice run --record` wrote", "", true},
            {"--output", &overrides.output, "Write JSON Lines here; by default to standard output", "FILE"},
            {"--report", &arguments_.report, "Write counts and latencies here as JSON", "FILE"},
            overwrite_option(arguments_.overwrite),
            {"--speed", &speed_, "Keep to the recorded pace (1) or a multiple of it; by default flat out", "FACTOR"},
            {"--from", &from_, "Begin at this frame, or time", "FRAME|TIME"},
            {"--to", &to_, "End before this frame, or time", "FRAME|TIME"},
            {"--restarts", &restarts_, "Only what came after this many restarts of the sender", "N"},
            {"--set", &overrides.settings, "Hold a key at this value, whatever the live run did", "NAME.KEY=VALUE"},
            {"--plugin", &plugins_, "Load this plug-in, in place of all that the recording names", "NAME|PATH"},
            {"--device", &overrides.device, "Where to run", "auto|cpu|gpu|hybrid"},
            {"--block", &overrides.block, "The most frames in a block", "FRAMES"},
            {"--monitor", &overrides.monitor, "Serve the page, /metrics and /healthz here", "HOST:PORT"},
            {"--quiet", &arguments_.quiet, "Show no progress bar and no summary"}};
  }

  int run() override {
    catch_signals();
    arguments_.pass_on_overwrite();
    const recording::RecordFile file = open();
    const recording::Description& description = file.description();
    Overrides& overrides = arguments_.overrides;
    if (!overrides.device && description.per_device && description.form == Form::cpu) overrides.device = "cpu";

    auto owned = std::make_unique<ReplaySource>(file, read_source_options());
    ReplaySource& source = *owned;
    PipelineSpec spec = make_spec(description, std::move(owned));
    arguments_.claim_report(spec);
    Plan plan = plan_run(std::move(spec), overrides);
    refuse_changed_files(description, plan);
    warn_of_other_device(description, plan);
    return run_to_end(plan, arguments_, [&](Run& run) {
      source.on_change = [&](const recording::StoredChange& stored) { apply(stored, run); };
    });
  }

 private:
  [[nodiscard]] recording::RecordFile open() const {
    try {
      return recording::RecordFile(std::make_unique<InputFile>(arguments_.path));
    } catch (const InputError& error) {
      throw InputError({arguments_.path}, error.what());
    }
  }

  [[nodiscard]] ReplaySource::Options read_source_options() const {
    const ReplaySource::Options options{read_typed<double>("--speed", speed_), read_typed<Quantity>("--from", from_),
                                        read_typed<Quantity>("--to", to_), read_typed<u64>("--restarts", restarts_)};
    if (options.speed && *options.speed <= 0) throw InputError({"--speed"}, "it must be over 0");
    return options;
  }

  // The recorded stages and run settings, less what belonged to the live machine, with the command line's changes.
  // The planner takes keys in any letter case, so they are looked for in any.
  Value settings_from(const std::string& recorded, Mistakes& mistakes) const {
    Value document = parse_yaml(recorded, {arguments_.path}, mistakes);
    std::erase_if(document.items, [](const Value& section) {
      return same_word(section.key, "source") || same_word(section.key, "sinks");
    });
    for (Value& section : document.items) {
      if (same_word(section.key, "run")) forget_live_keys(section);
      for (Value& stage : section.items) {
        if (same_word(section.key, "stages")) forget_live_keys(stage);
      }
    }
    choose_plugins(document);
    apply_overrides(document, arguments_.overrides, mistakes);
    return document;
  }

  // A recording is data, perhaps a stranger's. It may name installed plug-ins, but not make any other file run.
  void choose_plugins(Value& document) const {
    if (!plugins_.empty()) {
      Value list{.kind = Value::Kind::list, .key = "plugins"};
      for (const std::string& entry : plugins_) list.items.push_back(Value::of_text("", entry, {"--plugin"}));
      return document.set(std::move(list));
    }
    const auto recorded = find_word(document.items, "plugins", &Value::key);
    if (recorded == document.items.end()) return;
    std::string options;
    for (const Value& entry : recorded->items) options += " --plugin " + entry.text;
    if (std::ranges::any_of(recorded->items, names_plugin_by_path, &Value::text)) {
      throw InputError({arguments_.path},
                       "it was recorded with a plug-in that is not installed, and a recording cannot load one by its "
                       "path. If you trust the code, add" +
                           options);
    }
  }

  void forget_live_keys(Value& map) const {
    std::erase_if(map.items, [&](const Value& member) {
      const std::string key = lower_case(member.key);
      const bool concerns_pace = key == "budget" || key == "on_miss" || key == "block" || key == "slots" ||
                                 key == "in_flight" || key == "wait";
      return key == "device" || key == "cores" || key == "threads" || key == "overwrite" || is_service_key(key) ||
             (concerns_pace && !speed_);
    });
  }

  PipelineSpec make_spec(const recording::Description& description, std::unique_ptr<ReplaySource> source) const {
    Findings findings{.files = {{arguments_.path, {"the recording"}}}};
    const Value document = settings_from(description.pipeline, findings.mistakes);
    return read_spec(document, std::move(findings), std::move(source));
  }

  static void warn_of_other_device(const recording::Description& description, const Plan& plan) {
    if (description.per_device && (description.form == Form::cpu) != (plan.form == Form::cpu)) {
      log_warning(fmt::format("it was recorded with --device {}, so its results may differ in the last bits",
                              enum_name(description.form)));
    }
  }

  static void refuse_changed_files(const recording::Description& description, const Plan& plan) {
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

  void apply(const recording::StoredChange& stored, Run& run) const {
    try {
      Mistakes mistakes;
      const Value changed = settings_from(stored.pipeline, mistakes);
      mistakes.throw_if_any();
      run.set(stored.change.settings, [&](Value& document) { document = changed; }, /*is_patient=*/true);
    } catch (const InputError& error) {
      throw InputError(fmt::format("cannot replay '{}': {}", stored.change.describe(), error.what()));
    }
  }

  PipelineArguments arguments_;
  std::vector<std::string> plugins_;
  std::optional<std::string> speed_;
  std::optional<std::string> from_;
  std::optional<std::string> to_;
  std::optional<std::string> restarts_;
};

const CommandRegistration<ReplayCommand> kRegistration("replay", "Run a recording again, with its drops and changes");

}  // namespace
}  // namespace sluice
