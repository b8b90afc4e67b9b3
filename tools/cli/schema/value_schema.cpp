#include "sluice/tools/cli/schema/value_schema.hpp"

#include <cmath>

#include "sluice/stages/candidates/menu/conditions.hpp"
#include "sluice/stages/expressions/syntax.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice::schema {
namespace {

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

std::vector<std::string> split_names(std::string_view listed) {
  std::vector<std::string> names;
  for (size_t end = 0; (end = listed.find(", ")) != std::string_view::npos; listed.remove_prefix(end + 2))
    names.emplace_back(listed.substr(0, end));
  names.emplace_back(listed);
  return names;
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
  for (const std::string& name : split_names(listed)) keys[name] = true;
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
  if (type.find(", ") != std::string_view::npos) return of_choices(split_names(type));
  return Json::object();  // a plug-in's own type
}

std::string description_of(const Parameter& parameter) {
  const std::string range = parameter.describe_range();
  return fmt::format("{}{}({}{}{})", parameter.help, parameter.help.empty() ? "" : " ", parameter.type,
                     range.empty() ? "" : ", " + range,
                     parameter.default_text.empty() ? "" : "; default " + parameter.default_text);
}

}  // namespace

Json reference_to(const std::string& name) {
  return {{"$ref", "#/definitions/" + name}};
}

Json of_choices(const std::vector<std::string>& names) {
  Json choices(names);
  for (const std::string& name : names) {
    if (const Json number = Json::parse(name, nullptr, /*allow_exceptions=*/false); number.is_number())
      choices.push_back(number);
  }
  return any_of({Json{{"enum", choices}}, reference_to("variable")});
}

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
  definitions["axis"] = any_of({reference_to("text"), of_declared(AxisLabel{})});
  definitions["condition"] = any_of({reference_to("text"), of_declared(Line{})});
  return definitions;
}

}  // namespace sluice::schema
