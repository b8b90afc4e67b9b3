#include "sluice/pipeline/planning/spelling.hpp"

#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

// One that is there in both spellings is left for the reader to refuse.
Value* respell_key(Value& map, const std::string& key) {
  const auto member = find_word(map.items, key, &Value::key);
  if (map.kind != Value::Kind::map || member == map.items.end()) return nullptr;
  member->key = key;
  return &*member;
}

// See describe_choices().
void respell_choice(Value& value, std::string_view choices) {
  constexpr std::string_view kBetween = ", ";
  if (choices.find(kBetween) == std::string_view::npos) return;
  std::vector<std::string_view> names;
  for (size_t at = 0; at < choices.size(); at += names.back().size() + kBetween.size())
    names.push_back(choices.substr(at, choices.find(kBetween, at) - at));
  if (const auto name = find_word(names, value.text); name != names.end()) value.text = *name;
}

template <class Declarer>
void respell_declared(Value& map, Declarer&& declarer) {
  Parameters parameters;
  std::forward<Declarer>(declarer).declare(parameters);
  for (Value& member : map.items) {
    const auto parameter = find_word(parameters.list(), member.key, &Parameter::name);
    if (parameter == parameters.list().end()) continue;
    if (map.find(parameter->name) == nullptr) member.key = parameter->name;
    respell_choice(member, parameter->type);
  }
}

void respell_component(Value& map, Role role) {
  if (role == Role::source) respell_declared(map, SourceSettings{});
  if (role == Role::stage) respell_declared(map, StageSettings{});
  Value* name = respell_key(map, "type");
  if (name == nullptr) return;
  std::vector<ComponentType> types = component_types();
  std::erase_if(types, [&](const ComponentType& type) { return type.role != role; });
  const auto type = find_word(types, name->text, &ComponentType::name);
  if (type == types.end()) return;
  name->text = type->name;
  respell_declared(map, *type->create());
}

void respell_components(Value* list, Role role) {
  if (list == nullptr) return;
  for (Value& item : list->items) respell_component(item, role);
}

}  // namespace

void respell_pipeline(Value& document) {
  respell_key(document, "plugins");
  if (Value* source = respell_key(document, "source")) respell_component(*source, Role::source);
  respell_components(respell_key(document, "stages"), Role::stage);
  respell_components(respell_key(document, "sinks"), Role::sink);
  if (Value* run = respell_key(document, "run")) respell_declared(*run, RunSettings{});
  if (Value* farm = respell_key(document, "farm")) {
    respell_declared(*farm, FarmSettings{});
    respell_components(respell_key(*farm, "stages"), Role::stage);
  }
}

}  // namespace sluice
