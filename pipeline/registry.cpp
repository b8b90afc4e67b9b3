#include "sluice/pipeline/registry.hpp"

namespace sluice {
namespace {

std::vector<ComponentType>& registry() {
  static std::vector<ComponentType> types;
  return types;
}

}  // namespace

void register_type(const ComponentType& type) {
  const auto key = [](const ComponentType& entry) { return std::pair(entry.role, entry.name); };
  const auto place = std::ranges::lower_bound(registry(), key(type), {}, key);
  if (place != registry().end() && key(*place) == key(type)) {
    throw std::logic_error("two components are registered as '" + std::string(type.name) + "'");
  }
  registry().insert(place, type);
}

const std::vector<ComponentType>& component_types() {
  return registry();
}

const ComponentType& find_type(Role role, std::string_view name) {
  std::vector<std::string> names;
  for (const ComponentType& type : registry()) {
    if (type.role != role) continue;
    if (type.name == name) return type;
    names.emplace_back(type.name);
  }
  throw InputError(unknown_name(enum_name(role) + " type", name, names));
}

}  // namespace sluice
