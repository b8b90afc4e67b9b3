// A JSON Schema (draft 7) of pipelines, made from the words with which the reference describes each key's type.
#include <cmath>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/source_variant.hpp"
#include "sluice/pipeline/text/lists.hpp"
#include "sluice/stages/candidates/menu/conditions.hpp"
#include "sluice/stages/expressions/syntax.hpp"
#include "sluice/stages/sources/stream_labels.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice::schema {
namespace {

using Json = nlohmann::ordered_json;

// Sluice reads every value from its text, so whatever YAML takes for a string may be a number, and the reverse.
const std::string kNumeral = R"(^\+?-?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?[\d_]+)?)";

Json text_like(const std::string& pattern) {
  return {{"type", "string"}, {"pattern", pattern}};
}

Json any_of(const std::vector<Json>& choices) {
  return {{"anyOf", choices}};
}

Json list_of(const Json& item) {
  return {{"type", "array"}, {"items", item}};
}

Json reference_to(const std::string& definition) {
  return {{"$ref", "#/definitions/" + definition}};
}

Json of_choices(const std::vector<std::string>& names) {
  Json choices(names);
  for (const std::string& name : names) {
    if (const Json number = Json::parse(name, nullptr, /*allow_exceptions=*/false); number.is_number())
      choices.push_back(number);
  }
  return any_of({Json{{"enum", choices}}, reference_to("variable")});
}

Json bare_number(const Parameter& parameter, bool is_whole) {
  Json number{{"type", is_whole ? "integer" : "number"}};
  if (is_whole) number["minimum"] = 0;
  if (std::isfinite(parameter.least)) number["minimum"] = parameter.least;
  if (std::isfinite(parameter.most)) number["maximum"] = parameter.most;
  return number;
}

// Such a type, as in "{size, leak}", names its keys and no more.
Json of_key_names(std::string_view listed) {
  Json keys = Json::object();
  for (const std::string& name : split_text(listed, ", ")) keys[name] = true;
  return {{"type", {"object", "null"}}, {"properties", keys}, {"additionalProperties", false}};
}

Json of_type(std::string_view type, const Parameter& parameter) {
  const auto after = [&](std::string_view prefix) { return of_type(type.substr(prefix.size()), parameter); };
  const auto before = [&](std::string_view suffix) {
    return of_type(type.substr(0, type.size() - suffix.size()), parameter);
  };
  if (type == Reader<std::string>::type() || type == Reader<std::filesystem::path>::type()) return reference_to("text");
  if (type == Reader<expressions::Expression>::type()) return reference_to("text");
  if (type == Reader<bool>::type()) return reference_to("flag");
  if (type == Reader<u64>::type()) return any_of({bare_number(parameter, true), reference_to("numeral")});
  if (type == Reader<double>::type()) return any_of({bare_number(parameter, false), reference_to("numeral")});
  if (type == Reader<Quantity>::type()) return any_of({bare_number(parameter, false), reference_to("with_unit")});
  if (type == "list of stages") return reference_to("stages");
  if (type == "duration" || type == "rate" || type == "axis" || type == "condition" || type == "range")
    return reference_to(std::string(type));
  if (type.starts_with("list of ")) return list_of(after("list of "));
  if (type.starts_with("map to "))
    return {{"type", "object"}, {"minProperties", 1}, {"additionalProperties", after("map to ")}};
  if (type.ends_with(" or list")) return any_of({before(" or list"), list_of(before(" or list"))});
  if (type.ends_with(" or all")) return any_of({before(" or all"), Json{{"const", "all"}}});
  if (type.starts_with('{') && type.ends_with('}')) return of_key_names(type.substr(1, type.size() - 2));
  if (type.find(", ") != std::string_view::npos) return of_choices(split_text(type, ", "));
  return Json::object();  // a plug-in's own type
}

std::string description_of(const Parameter& parameter) {
  const std::string range = parameter.describe_range();
  return fmt::format("{}{}({}{}{})", parameter.help, parameter.help.empty() ? "" : " ", parameter.type,
                     range.empty() ? "" : ", " + range,
                     parameter.default_text.empty() ? "" : "; default " + parameter.default_text);
}

// A map with these keys and no others.
Json of_record(const Parameters& parameters) {
  Json record{{"type", "object"}, {"properties", Json::object()}, {"additionalProperties", false}};
  for (const Parameter& parameter : parameters.list()) {
    Json value = of_type(parameter.type, parameter);
    if (value.contains("$ref")) value = Json{{"allOf", Json::array({value})}};  // which would hide its description
    value["description"] = description_of(parameter);
    record["properties"][parameter.name] = value;
    if (parameter.is_required) record["required"].push_back(parameter.name);
  }
  return record;
}

// Those that the schemas above refer to, apart from "stages".
Json value_definitions() {
  const Json variable = reference_to("variable");
  const Json quantity = any_of({Json{{"type", "number"}}, reference_to("with_unit")});
  Json range = list_of(any_of({quantity, Json{{"type", "null"}}}));
  range.update({{"minItems", 2}, {"maxItems", 2}});

  Json definitions;
  definitions["variable"] = text_like(R"(\$\{)");
  definitions["text"] = {{"type", {"string", "number", "boolean"}}, {"minLength", 1}};
  definitions["flag"] =
      any_of({Json{{"type", "boolean"}}, text_like("^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|[Nn]o|on|off)$"), variable});
  definitions["numeral"] = any_of({text_like(kNumeral + " *$"), variable});
  definitions["with_unit"] = any_of({text_like(kNumeral + R"( *([^-+.,:\d ].*)?$)"), variable});
  definitions["duration"] = any_of({text_like(kNumeral + R"( *[^-+.,:\d ]?s$)"), variable});
  definitions["rate"] = any_of(
      {Json{{"type", "number"}, {"exclusiveMinimum", 0}}, text_like(kNumeral + R"( *([^-+.,:\d ]?Hz)?$)"), variable});
  definitions["range"] = any_of({quantity, range});
  definitions["axis"] = any_of({reference_to("text"), of_record(declared_by(AxisLabel{}))});
  definitions["condition"] = any_of({reference_to("text"), of_record(declared_by(Line{}))});
  return definitions;
}

Json with_key(const std::string& key, const Json& value) {
  return {{"properties", Json::object({{key, value}})}};
}

Json of_component(const ComponentType& type) {
  Json record = of_record(keys_of(type));
  record["properties"]["type"] = {{"description", type.summary}};
  // --input gives a source its path.
  if (type.role == Role::source && type.name == "file") record.erase("required");
  return record;
}

// The keys that go with each type that is known.
Json of_role(Role role) {
  Json cases = Json::array();
  for (const ComponentType& type : component_types()) {
    if (type.role != role) continue;
    Json is_this = with_key("type", {{"const", type.name}});
    // --input gives it its type too.
    if (role != Role::source || type.name != "file") is_this["required"] = Json::array({"type"});
    Json keys = of_component(type);
    for (const SourceVariant& variant : SourceVariant::all()) {
      if (role != Role::source || variant.type.name != type.name) continue;
      keys = {{"if", {{"required", Json::array({variant.key})}}}, {"then", of_component(variant.type)}, {"else", keys}};
    }
    cases.push_back({{"if", is_this}, {"then", keys}});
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
  const auto of_known_type = [](Role role) {
    std::vector<std::string> names;
    for (const ComponentType& type : component_types()) {
      if (type.role == role) names.emplace_back(type.name);
    }
    return with_key("type", of_choices(names));
  };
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
  sections["run"] = map_section(of_record(declared_by(RunSettings{})));
  sections["farm"] = map_section(of_record(declared_by(FarmSettings{})));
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

}  // namespace

SLUICE_COMMAND(schema, "Print a JSON Schema of pipelines, for editors") {
  line.add_plugins();
  line.parse();
  print_out(of_pipeline().dump(1) + "\n");
}

}  // namespace sluice::schema
