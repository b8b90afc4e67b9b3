#include "sluice/pipeline/planning/paths.hpp"

#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"

namespace sluice {
namespace {

void make_absolute(Value& value) {
  for (Value& item : value.items) make_absolute(item);
  if (value.text.empty() || value.text == "-") return;
  value.text = std::filesystem::absolute(Reader<std::filesystem::path>::read(value));
}

template <class Declarer>
void make_declared_absolute(Value& map, Declarer& declarer) {
  Parameters parameters;
  declarer.declare(parameters);
  for (Value& member : map.items) {
    const auto parameter = std::ranges::find(parameters.list(), member.key, &Parameter::name);
    if (parameter != parameters.list().end() &&
        parameter->type.find(Reader<std::filesystem::path>::type()) != std::string::npos)
      make_absolute(member);
  }
}

void make_component_absolute(Value& map, Role role) {
  const Value* name = map.find("type");
  for (const ComponentType& type : component_types()) {
    if (name != nullptr && type.role == role && type.name == name->text)
      return make_declared_absolute(map, *type.create());
  }
}

}  // namespace

Value with_absolute_paths(Value document) {
  for (Value& section : document.items) {
    if (section.key == "run") {
      RunSettings run;
      make_declared_absolute(section, run);
    } else if (section.key == "source") {
      make_component_absolute(section, Role::source);
    } else if (section.key == "plugins") {
      for (Value& entry : section.items) {
        if (names_plugin_by_path(entry.text)) make_absolute(entry);
      }
    } else {
      for (Value& item : section.items)
        make_component_absolute(item, section.key == "sinks" ? Role::sink : Role::stage);
    }
  }
  return document;
}

}  // namespace sluice
