#include "sluice/config/overrides.hpp"

#include <fmt/format.h>

#include <utility>

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

// Adds an empty member if there is none.
Value& member_of(Value& map, const std::string& key, const Origin& origin) {
  if (map.kind != Value::Kind::map && map.kind != Value::Kind::nothing) {
    throw InputError(origin, "cannot set '" + key + "' inside " + map.describe());
  }
  if (find_word(map.items, key, &Value::key) == map.items.end()) map.set({.key = key, .origin = origin});
  return *find_word(map.items, key, &Value::key);
}

std::string spelling_of_shape(const Value* shape) {
  std::vector<std::string> lengths;
  for (size_t axis = 0; shape != nullptr && axis < shape->items.size(); ++axis)
    lengths.push_back(shape->items[axis].text);
  return fmt::format("{}", fmt::join(lengths, ", "));
}

// The source that reads the data decides which of these keys apply to it.
void inherit_description(Value& source, const Value& replaced) {
  const Value* type = replaced.find("type");
  const auto inherit = [&](Value member) {
    member.inherited = true;
    if (type != nullptr && type->text == "simulate") member.simulated_shape = spelling_of_shape(replaced.find("shape"));
    source.set(std::move(member));
  };
  for (const char* key : {"axes",       "scale",         "columns", "dataset", "dtype",        "shape",   "complex",
                          "signed",     "pol_type",      "scaled",  "order",   "sample_rate",  "threads", "stack",
                          "decimal",    "record_length", "channel", "board",   "opening_word", "tuning",  "hits",
                          "resolution", "wrap",          "offsets", "disorder"}) {
    if (const Value* kept = replaced.find(key)) inherit(*kept);
  }
  // A simulated single series need not state its shape, but frames that are pushed in its place must.
  if (type != nullptr && type->text != "file" && source.find("shape") == nullptr)
    inherit({.kind = Value::Kind::list, .key = "shape", .origin = source.origin});
}

void replace_source(Value& document, const std::vector<std::string>& inputs, const Origin& origin) {
  Value source{.key = "source", .origin = origin};
  source.set(Value::of_text("type", "file", origin));
  Value paths{.kind = Value::Kind::list, .key = "path", .origin = origin};
  for (const std::string& input : inputs) paths.items.push_back(Value::of_text("", input, origin));
  source.set(std::move(paths));

  if (const Value* replaced = document.find("source")) inherit_description(source, *replaced);
  document.set(std::move(source));
}

Value sink_to(const std::string& type, const std::string& path, const Origin& origin) {
  Value sink{.origin = origin};
  sink.set(Value::of_text("type", type, origin));
  sink.set(Value::of_text("path", path, origin));
  return sink;
}

void replace_sinks(Value& document, const std::string& path) {
  const Origin origin{"--output"};
  const char* type = same_word(std::filesystem::path(path).extension().string(), ".csv") ? "csv" : "file";
  document.set({.kind = Value::Kind::list, .key = "sinks", .items = {sink_to(type, path, origin)}, .origin = origin});
}

// Adds the others' names to `names`.
Value* find_stage(Value& stages, const std::string& name, std::vector<std::string>& names) {
  for (Value& stage : stages.items) {
    const Value* label = stage.find("name") != nullptr ? stage.find("name") : stage.find("type");
    if (label == nullptr) continue;
    if (label->text == name) return &stage;
    names.push_back(label->text);
  }
  return nullptr;
}

Value& find_target(Value& document, const std::string& name, const Origin& origin) {
  std::vector<std::string> names{"source", "run"};
  if (name == names[0] || name == names[1]) return member_of(document, name, origin);
  if (Value* stage = find_stage(member_of(document, "stages", origin), name, names)) return *stage;
  if (name == "farm") return member_of(document, name, origin);
  if (const Value* farm = document.find("farm"); farm != nullptr && farm->find("stages") != nullptr) {
    if (Value* stage = find_stage(member_of(member_of(document, "farm", origin), "stages", origin), name, names))
      return *stage;
  }
  throw InputError(origin, unknown_name("stage", name, names));
}

// KEY may go deeper, as in sums.size.eta=3. A null value removes the key.
void apply_setting(Value& document, const std::string& setting, const Origin& origin, Mistakes& mistakes) {
  const size_t equals = setting.find('=');
  size_t dot = setting.find('.');
  if (equals == std::string::npos || dot >= equals || equals + 1 == setting.size()) {
    throw InputError(origin, "expected NAME.KEY=VALUE, as in jet.above=200 or source.dtype=int16");
  }
  Value* map = &find_target(document, setting.substr(0, dot), origin);
  for (size_t next = 0; (next = setting.find('.', dot + 1)) < equals; dot = next) {
    map = &member_of(*map, setting.substr(dot + 1, next - dot - 1), origin);
    map->simulated_shape.reset();  // it is the user's own now
  }
  Value value = parse_yaml(setting.substr(equals + 1), origin, mistakes);
  value.key = without_spaces(setting.substr(dot + 1, equals - dot - 1));
  if (const auto typed = find_word(map->items, value.key, &Value::key); typed != map->items.end())
    value.key = typed->key;
  if (value.kind == Value::Kind::nothing && map->find(value.key) != nullptr) {
    std::erase_if(map->items, [&](const Value& member) { return member.key == value.key; });
  } else {
    Value& member = member_of(*map, value.key, origin);
    member = std::move(value);
  }
}

}  // namespace

void apply_settings(Value& document, const std::vector<std::string>& settings) {
  Mistakes mistakes;
  for (const std::string& setting : settings) apply_setting(document, setting, {setting}, mistakes);
  mistakes.throw_if_any();
  respell_pipeline(document);
}

void apply_overrides(Value& document, const Overrides& overrides, Mistakes& mistakes) {
  if (!overrides.inputs.empty()) replace_source(document, overrides.inputs, overrides.input_origin);
  const Value* sinks = document.find("sinks");
  if (overrides.output || sinks == nullptr || (sinks->items.empty() && sinks->kind != Value::Kind::text)) {
    replace_sinks(document, overrides.output.value_or("-"));
  }
  if (overrides.record)
    member_of(document, "sinks", {}).items.push_back(sink_to("record", *overrides.record, {"--record"}));
  const auto collecting = [&](const auto& step) {
    try {
      step();
    } catch (const InputError& error) {
      mistakes.add(error, {});
    }
  };
  for (const std::string& setting : overrides.settings)
    collecting([&] { apply_setting(document, setting, {"--set " + setting}, mistakes); });
  const auto set_run_key = [&](const std::string& key, const std::optional<std::string>& text) {
    const Origin origin{"--" + key};
    if (text)
      collecting(
          [&] { member_of(member_of(document, "run", origin), key, origin) = Value::of_text(key, *text, origin); });
  };
  set_run_key("device", overrides.device);
  set_run_key("block", overrides.block);
  set_run_key("monitor", overrides.monitor);
  set_run_key("control", overrides.control);
  respell_pipeline(document);
}

}  // namespace sluice
