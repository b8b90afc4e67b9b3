#include "sluice/pipeline/settings/parameters.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

void check_range(const Parameter& parameter, const Value& value) {
  for (const Value& item : value.items) check_range(parameter, item);
  const std::optional<Quantity> quantity = parse_quantity(value.text);
  if (quantity && quantity->unit.empty() && (quantity->number < parameter.least || quantity->number > parameter.most)) {
    refuse_value(value, parameter.describe_range());
  }
}

std::map<std::string, const Value*> members_by_name(const Value& map, const std::vector<std::string>& names,
                                                    Mistakes& mistakes) {
  std::map<std::string, const Value*> members;
  for (const Value& member : map.items) {
    const auto name = find_word(names, member.key);
    if (name != names.end()) {
      if (!members.emplace(*name, &member).second)
        mistakes.add(member.origin, fmt::format("duplicate key: '{}' is repeated in another letter case", *name));
    } else if (member.kind == Value::Kind::nothing && parse_quantity(member.key)) {
      mistakes.add(member.origin, fmt::format("the comma before '{}' ends a value; write numbers with a decimal point "
                                              "and no thousands separator",
                                              member.key));
    } else {
      mistakes.add(member.origin, unknown_name("key", member.key, names));
    }
  }
  return members;
}

}  // namespace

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

  const std::map<std::string, const Value*> members = members_by_name(map, names, mistakes);
  std::vector<std::string> faulty;
  for (const Parameter& parameter : list_) {
    try {
      if (const auto member = members.find(parameter.name); member != members.end()) {
        check_range(parameter, *member->second);
        parameter.assign(*member->second);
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
