#include "sluice/pipeline/settings/parameters.hpp"

#include <fmt/format.h>

#include <cmath>

namespace sluice {
namespace {

void check_range(const Parameter& parameter, const Value& value) {
  for (const Value& item : value.items) check_range(parameter, item);
  const std::optional<Quantity> quantity = parse_quantity(value.text);
  if (quantity && quantity->unit.empty() && (quantity->number < parameter.least || quantity->number > parameter.most)) {
    refuse_value(value, parameter.describe_range());
  }
}

}  // namespace

Parameter& Parameter::required() {
  is_required = true;
  default_text.clear();
  return *this;
}

Parameter& Parameter::changeable() {
  is_changeable = true;
  return *this;
}

Parameter& Parameter::at_least(double lowest) {
  least = lowest;
  return *this;
}

Parameter& Parameter::between(double lowest, double highest) {
  most = highest;
  return at_least(lowest);
}

std::string Parameter::describe_range() const {
  if (std::isinf(least)) return "";
  return std::isinf(most) ? fmt::format("{} or more", least) : fmt::format("{} to {}", least, most);
}

std::vector<std::string> Parameters::read(const Value& map, Mistakes& mistakes) const {
  std::vector<std::string> names;
  for (const Parameter& parameter : list_) names.push_back(parameter.name);
  if (map.kind != Value::Kind::map && map.kind != Value::Kind::nothing) {
    mistakes.add(map.origin,
                 fmt::format("expected a map with keys among {}, found {}", fmt::join(names, ", "), map.describe()));
    return names;
  }

  for (const Value& member : map.items) {
    if (std::ranges::find(names, member.key) == names.end())
      mistakes.add(member.origin, unknown_name("key", member.key, names));
  }
  std::vector<std::string> faulty;
  for (const Parameter& parameter : list_) {
    try {
      if (const Value* value = map.find(parameter.name)) {
        check_range(parameter, *value);
        parameter.assign(*value);
      } else if (parameter.is_required) {
        throw InputError(map.origin, "this key is required. " + parameter.help);
      }
    } catch (const InputError& error) {
      mistakes.add(error, map.origin, parameter.name + ": ");
      faulty.push_back(parameter.name);
    }
  }
  return faulty;
}

}  // namespace sluice
