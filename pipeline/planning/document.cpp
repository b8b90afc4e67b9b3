#include "sluice/pipeline/planning/document.hpp"

#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/pipeline/source_variant.hpp"
#include "sluice/pipeline/text/lists.hpp"

namespace sluice {
namespace {

using KeyVisitor = void (*)(Value& member, const Parameter& declared);

// A key that is there in both spellings is left for the reader to refuse.
Value* respell_key(Value& map, const std::string& key) {
  const auto member = find_word(map.items, key, &Value::key);
  if (map.kind != Value::Kind::map || member == map.items.end()) return nullptr;
  member->key = key;
  return &*member;
}

void visit_declared(Value& map, const Parameters& parameters, KeyVisitor visit) {
  for (Value& member : map.items) {
    const auto parameter = find_word(parameters.list(), member.key, &Parameter::name);
    if (parameter == parameters.list().end()) continue;
    if (map.find(parameter->name) == nullptr) member.key = parameter->name;
    visit(member, *parameter);
  }
}

void visit_component(Value& map, Role role, KeyVisitor visit) {
  if (role == Role::source) visit_declared(map, declared_by(SourceSettings{}), visit);
  if (role == Role::stage) visit_declared(map, declared_by(StageSettings{}), visit);
  Value* name = respell_key(map, "type");
  if (name == nullptr) return;
  std::vector<ComponentType> types = component_types();
  std::erase_if(types, [&](const ComponentType& type) { return type.role != role; });
  const auto type = find_word(types, name->text, &ComponentType::name);
  if (type == types.end()) return;
  name->text = type->name;
  const ComponentType* variant = SourceVariant::chosen_by(*type, map);
  visit_declared(map, declared_by(*(variant != nullptr ? *variant : *type).create()), visit);
}

// Visits every declared key. On the way it gives sections, types and keys their declared letter case.
void visit_keys(Value& document, KeyVisitor visit) {
  const auto visit_list = [&](Value* list, Role role) {
    if (list == nullptr) return;
    for (Value& item : list->items) visit_component(item, role, visit);
  };
  if (Value* source = respell_key(document, "source")) visit_component(*source, Role::source, visit);
  visit_list(respell_key(document, "stages"), Role::stage);
  visit_list(respell_key(document, "sinks"), Role::sink);
  if (Value* run = respell_key(document, "run")) visit_declared(*run, declared_by(RunSettings{}), visit);
  if (Value* farm = respell_key(document, "farm")) {
    visit_declared(*farm, declared_by(FarmSettings{}), visit);
    visit_list(respell_key(*farm, "stages"), Role::stage);
  }
}

// The type of a choice lists its names: see describe_choices().
void respell_choice(Value& value, const Parameter& declared) {
  const std::vector<std::string> names = split_text(declared.type, ", ");
  if (const auto name = find_word(names, value.text); names.size() > 1 && name != names.end()) value.text = *name;
}

void make_absolute(Value& value) {
  for (Value& item : value.items) make_absolute(item);
  if (value.text.empty() || value.text == "-") return;
  value.text = std::filesystem::absolute(Reader<std::filesystem::path>::read(value));
}

}  // namespace

void erase_keys(Value& document, std::string_view section, const std::function<bool(const Value&)>& is_unwanted) {
  for (Value& member : document.items) {
    if (!same_word(member.key, section)) continue;
    for (Value& map : member.kind == Value::Kind::list ? std::span(member.items) : std::span(&member, 1))
      std::erase_if(map.items, is_unwanted);
  }
}

void respell_pipeline(Value& document) {
  respell_key(document, "plugins");
  visit_keys(document, respell_choice);
}

Value with_absolute_paths(Value document) {
  visit_keys(document, [](Value& member, const Parameter& declared) {
    if (declared.type.find(Reader<std::filesystem::path>::type()) != std::string::npos) make_absolute(member);
  });
  if (Value* plugins = respell_key(document, "plugins")) {
    for (Value& entry : plugins->items) {
      if (names_plugin_by_path(entry.text)) make_absolute(entry);
    }
  }
  return document;
}

}  // namespace sluice
