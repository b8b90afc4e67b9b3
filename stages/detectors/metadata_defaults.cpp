#include "sluice/stages/detectors/metadata_defaults.hpp"

#include <fmt/format.h>

#include <sstream>

namespace sluice {
namespace {

// Metadata holds a list as "a, b".
Value value_of_metadata(const std::string& key, const std::string& text, const Origin& origin) {
  Value value = Value::of_text(key, text, origin);
  if (text.find(',') == std::string::npos) return value;
  Value list{.kind = Value::Kind::list, .key = key, .origin = origin};
  std::istringstream items(text);
  for (std::string item; std::getline(items >> std::ws, item, ',');)
    list.items.push_back(Value::of_text("", item, origin));
  return list;
}

}  // namespace

void take_defaults_from_metadata(const StreamInfo& input, const Parameters& parameters, Checker& check,
                                 const std::map<std::string, std::string>& renamed) {
  for (const Parameter& parameter : parameters.list()) {
    const std::string& key = parameter.name;
    const auto entry = input.metadata.find(renamed.contains(key) ? renamed.at(key) : key);
    if (entry == input.metadata.end() || check.given(key)) continue;
    Value header{.origin = check.origin(key)};
    header.set(value_of_metadata(key, entry->second, header.origin));
    Mistakes mistakes;
    if (parameters.read(header, mistakes).empty()) continue;
    const std::string range = parameter.describe_range();
    check.refuse(
        key, fmt::format("the input's header has {} '{}', where it takes {}{}{}. Set this key to override it",
                         entry->first, entry->second.substr(0, 60), parameter.type, range.empty() ? "" : ", ", range));
  }
}

}  // namespace sluice
