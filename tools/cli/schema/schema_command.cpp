#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/schema/value_schema.hpp"

namespace sluice::schema {
namespace {

Json with_key(const std::string& key, const Json& value) {
  Json properties;
  properties[key] = value;
  return {{"properties", properties}};
}

Json of_component(const ComponentType& type) {
  const std::unique_ptr<Component> component = type.create();
  Json record;
  switch (type.role) {
    case Role::source: record = of_declared(*component, SourceSettings{}); break;
    case Role::stage: record = of_declared(*component, StageSettings{}); break;
    case Role::sink: record = of_declared(*component); break;
  }
  record["properties"]["type"] = {{"description", type.summary}};
  // --input gives a source its path.
  if (type.role == Role::source && type.name == "file") record.erase("required");
  return record;
}

std::vector<std::string> names_with(Role role) {
  std::vector<std::string> names;
  for (const ComponentType& type : component_types()) {
    if (type.role == role) names.emplace_back(type.name);
  }
  return names;
}

// The keys that go with each type that is known.
Json of_role(Role role) {
  Json cases = Json::array();
  for (const ComponentType& type : component_types()) {
    if (type.role != role) continue;
    Json is_this = with_key("type", {{"const", type.name}});
    // --input gives it its type too.
    if (role != Role::source || type.name != "file") is_this["required"] = Json::array({"type"});
    cases.push_back({{"if", is_this}, {"then", of_component(type)}});
  }
  Json schema{{"type", "object"}, {"allOf", cases}};
  if (role != Role::source) schema["required"] = Json::array({"type"});
  return schema;
}

// A section may be left empty.
Json list_section(const Json& item) {
  return {{"type", {"array", "null"}}, {"items", item}};
}

Json map_section(Json record) {
  record["type"] = {"object", "null"};
  return record;
}

Json only_known_types() {
  const auto of_known_type = [](Role role) { return with_key("type", of_choices(names_with(role))); };
  const Json stages{{"items", of_known_type(Role::stage)}};
  Json sections;
  sections["source"] = of_known_type(Role::source);
  sections["stages"] = stages;
  sections["sinks"] = {{"items", of_known_type(Role::sink)}};
  sections["farm"] = with_key("stages", stages);
  return {{"properties", sections}};
}

Json of_pipeline() {
  Json definitions = value_definitions();
  definitions["stages"] = list_section(of_role(Role::stage));
  Json sections;
  sections["plugins"] = list_section(reference_to("text"));
  sections["source"] = of_role(Role::source);
  sections["stages"] = reference_to("stages");
  sections["sinks"] = list_section(of_role(Role::sink));
  sections["run"] = map_section(of_declared(RunSettings{}));
  sections["farm"] = map_section(of_declared(FarmSettings{}));
  return {{"$schema", "http://json-schema.org/draft-07/schema#"},
          {"title", "A pipeline of Sluice " SLUICE_VERSION},
          {"type", "object"},
          {"properties", sections},
          {"additionalProperties", false},
          // Plug-ins bring types of their own.
          {"if", Json{{"required", Json::array({"plugins"})}}},
          {"else", only_known_types()},
          {"definitions", definitions}};
}

class SchemaCommand final : public Command {
 public:
  std::vector<Option> options() override { return {plugin_option(plugins_)}; }

  int run() override {
    load_plugins(plugins_);
    print_out(of_pipeline().dump(1) + "\n");
    return kExitDone;
  }

 private:
  std::vector<std::string> plugins_;
};

const CommandRegistration<SchemaCommand> kRegistration("schema", "Print a JSON Schema of pipelines, for editors");

}  // namespace
}  // namespace sluice::schema
