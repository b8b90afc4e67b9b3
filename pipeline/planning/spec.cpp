#include "sluice/pipeline/planning/spec.hpp"

#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/source_variant.hpp"

namespace sluice {
namespace {

void forget_unused_inheritance(Value& map, const Parameters& parameters) {
  std::erase_if(map.items, [&](const Value& member) {
    return member.inherited && std::ranges::count(parameters.list(), member.key, &Parameter::name) == 0;
  });
}

// Creates the component that `map` names and reads its parameters, after any that `parameters` already holds.
template <class T>
void configure(Configured<T>& configured, const Value& map, Parameters parameters, Mistakes& mistakes) {
  configured.typed.map = map;
  const Value* type = map.find("type");
  const ComponentType* source_variant = nullptr;
  try {
    if (map.kind != Value::Kind::map) refuse_value(map, "a " + enum_name(kRoleOf<T>) + ", as in {type: ...}");
    if (type == nullptr)
      throw InputError("this " + enum_name(kRoleOf<T>) + " has no 'type'; `sluice stages` lists them");
    const ComponentType& usual = find_type(kRoleOf<T>, Reader<std::string>::read(*type));
    source_variant = SourceVariant::chosen_by(usual, map);
    configured.component.reset(
        static_cast<T*>((source_variant != nullptr ? *source_variant : usual).create().release()));
  } catch (const InputError& error) {
    mistakes.add(error, type != nullptr ? type->origin : map.origin);
    Mistakes about_unknown_keys;  // with no type, there is no telling which are wrong
    parameters.read(map, about_unknown_keys);
    return;
  }
  if constexpr (std::is_same_v<T, Stage>) {
    if (auto variant = configured.component->variant_for(map)) configured.component = std::move(variant);
  }
  parameters.add("type", configured.type, "");
  configured.component->declare(parameters);
  if (source_variant != nullptr) forget_unused_inheritance(configured.typed.map, parameters);
  configured.typed.faulty = parameters.read(configured.typed.map, mistakes);
}

std::span<const Value> items_of(const Value* list, Mistakes& mistakes) {
  if (list == nullptr || list->kind == Value::Kind::nothing) return {};
  if (list->kind == Value::Kind::list) return list->items;
  mistakes.add(list->origin, list->key + ": expected a list, each entry starting with '- ', found " + list->describe());
  return {};
}

template <class Settings>
void read_section(const Value& document, std::string_view name, Settings& settings, Typed& typed, Mistakes& mistakes) {
  const Value* section = document.find(name);
  typed.map = section != nullptr ? *section : Value{.origin = document.origin};
  typed.faulty = declared_by(settings).read(typed.map, mistakes);
}

}  // namespace

void load_listed_plugins(std::span<const Value> entries, Findings& findings) {
  for (const Value& entry : entries) {
    try {
      findings.files.push_back({load_plugin(entry), entry.origin});
    } catch (const InputError& error) {
      findings.mistakes.add(error, entry.origin, "plugins: ");
    }
  }
}

void RunSettings::declare(Parameters& parameters) {
  parameters.add("device", device, "Where stages run. `hybrid` is `gpu` with the final max-find on the CPU.");
  parameters
      .add("block", block,
           "The most frames in a block. By default 32 MiB of them with a GPU, else 512 KiB for each thread, adjusted "
           "to the stages' needs. For a list of hits it counts hits, by default 8,192.")
      .at_least(1);
  parameters.add("budget", budget, "The time allowed from a block's arrival to the hand-over of its candidates.");
  parameters.add("on_miss", on_miss, "What a missed budget leads to.");
  parameters.add("on_gap", on_gap,
                 "What frames that never came lead to. `cut` starts every stage afresh. `mask` bridges a short gap "
                 "with NaNs, which searches give no weight.");
  parameters.add("slots", slots, "The blocks that the ring holds.").between(2, 65536);
  parameters.add("in_flight", in_flight, "The blocks on the GPU at once.").between(1, 64);
  parameters.add("fuse", fuse,
                 "Whether element-wise stages and window sums fuse with the stages that read them. By default they do, "
                 "unless either has a budget.");
  parameters.add("wait", wait,
                 "How threads wait. `adaptive` polls for 100 us and then sleeps. `resident` is `spin` with a kernel "
                 "that stays on the GPU.");
  parameters
      .add("threads", threads,
           "The threads for CPU kernels and for reading files. By default one for each usable core, less two if "
           "threads spin.")
      .between(1, 1024);
  parameters.add("cores", cores,
                 "Pins threads: the executor, the source, the publisher, then the CPU kernels' helpers.");
  parameters.add("graphs", graphs, "Whether small blocks are launched as CUDA graphs.");
  parameters.add("timing", timing, "Whether latencies are measured.");
  parameters.add(
      "annotate", annotate,
      "Whether candidates also carry an `id`, and where they are known `utc`, `source_name`, `ra` and `dec`.");
  parameters.add("overwrite", overwrite,
                 "Whether outputs replace their files, whatever those hold. `--overwrite` sets it.");
  parameters.add("monitor", monitor, "Where to serve the page, `/metrics` and `/healthz`, as in `127.0.0.1:8080`.");
  parameters.add("control", control, "Where to listen for `sluice control`, as in `tcp://127.0.0.1:5556`.");
  parameters.add("control_key", control_key, "This run's secret key file. Control beyond loopback needs it.");
  parameters.add("control_clients", control_clients, "The public key files of those who may control the run.");
}

void FarmSettings::declare(Parameters& parameters) {
  parameters.add("inputs", inputs,
                 "Whether each rank has an input of its own, or all share one. `auto` means `own` if the source names "
                 "`${rank}` or differs between ranks, or if the farm has `stages`.");
  parameters
      .add("range", range, "The frames of a shared file that a rank is given at a time. By default as suits its speed.")
      .at_least(1);
  parameters.add("each_file", each_file,
                 "Where a stage sums the whole stream or cannot be cut, whether every stage takes each of several "
                 "files by itself.");
  parameters.add("wait", wait, "How long the collector of a live input waits for a rank before it goes on without it.");
  parameters.add("axis", axis,
                 "With inputs of their own, the name of the axis that tells the ranks' candidates apart.");
  parameters.add("stages", stages, "Cuts, menus, coincidences and clusters that read the candidates of all ranks.");
}

void SourceSettings::declare(Parameters& parameters) {
  parameters.add("on_overload", on_overload,
                 "What a live source does while the ring is full. By default `hold`, but `drop_newest` for UDP, whose "
                 "sender cannot be held back.");
  parameters
      .add("pointing", pointing,
           "Where the telescope looks, in place of what the data says. Angles are J2000 degrees, or sexagesimal. "
           "`beams` lists `[ra, dec]` for each beam.")
      .changeable();
}

void StageSettings::declare(Parameters& parameters) {
  parameters.add("name", name, "Names the stage in candidates, topics and `--set`. By default its type.");
  parameters.add("input", input, "The stage to read, or `source`. By default the one before.");
  parameters.add("device", device, "Overrides `run.device`.");
  parameters.add("budget", budget, "The time allowed for one block in this stage.");
  parameters.add("on_miss", on_miss, "Overrides `run.on_miss` for this stage's budget.");
  parameters.add("publish", publish, "Whether a detector's candidates reach the sinks.");
}

StageSpec read_stage(const Value& map, Mistakes& mistakes) {
  StageSpec stage;
  configure(stage, map, declared_by(stage.settings), mistakes);
  if (stage.settings.name.empty()) stage.settings.name = stage.type;
  return stage;
}

PipelineSpec read_spec(const Value& document, Findings findings, std::unique_ptr<Source> given_source) {
  PipelineSpec spec{.document = document, .findings = std::move(findings)};
  Mistakes& mistakes = spec.findings.mistakes;
  respell_pipeline(spec.document);
  const std::vector<std::string> sections{"source", "stages", "sinks", "run", "plugins", "farm"};
  for (const Value& section : spec.document.items) {
    if (std::ranges::find(sections, section.key) == sections.end()) {
      mistakes.add(section.origin, unknown_name("key", section.key, sections));
    }
  }

  if (const Value* plugins = spec.document.find("plugins")) {
    const size_t earlier_mistakes = mistakes.size();
    load_listed_plugins(items_of(plugins, mistakes), spec.findings);
    // Without one of them, its types and formats would draw mistakes that are none. So a failure ends the reading.
    if (mistakes.size() != earlier_mistakes) mistakes.throw_if_any();
    respell_pipeline(spec.document);  // now that their types are known
  }

  const Value* source = spec.document.find("source");
  if (given_source) {
    spec.source = {.component = std::move(given_source),
                   .typed = {source != nullptr ? *source : Value{.origin = document.origin}}};
    Parameters parameters = declared_by(spec.source_settings, *spec.source.component);
    forget_unused_inheritance(spec.source.typed.map, parameters);
    spec.source.typed.faulty = parameters.read(spec.source.typed.map, mistakes);
  } else if (source != nullptr) {
    configure(spec.source, *source, declared_by(spec.source_settings), mistakes);
  } else {
    mistakes.add(document.origin, "the pipeline has no 'source'; add one, or give --input");
  }
  for (const Value& item : items_of(spec.document.find("stages"), mistakes))
    spec.stages.push_back(read_stage(item, mistakes));
  for (const Value& item : items_of(spec.document.find("sinks"), mistakes)) {
    configure(spec.sinks.emplace_back(), item, {}, mistakes);
  }

  read_section(spec.document, "run", spec.run, spec.typed_run, mistakes);
  if (spec.source.component && spec.run.overwrite) spec.source.component->overwrites = true;
  for (const Configured<Sink>& sink : spec.sinks) {
    if (sink.component) sink.component->overwrites = spec.run.overwrite;
  }
  read_section(spec.document, "farm", spec.farm, spec.typed_farm, mistakes);
  for (const Value& item : items_of(&spec.farm.stages.typed, mistakes))
    spec.farm_stages.push_back(read_stage(item, mistakes));
  return spec;
}

}  // namespace sluice
