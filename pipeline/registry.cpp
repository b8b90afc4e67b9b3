#include "sluice/pipeline/registry.hpp"

#include "sluice/pipeline/providers.hpp"

namespace sluice {
namespace {

std::vector<ComponentType>& registry() {
  static std::vector<ComponentType> types;
  return types;
}

}  // namespace

void register_type(const ComponentType& type) {
  const auto add = [type] {
    const auto key = [](const ComponentType& entry) { return std::pair(entry.role, entry.name); };
    registry().insert(std::ranges::lower_bound(registry(), key(type), {}, key), type);
  };
  enrol({enum_names(type.role).at(static_cast<size_t>(type.role)), std::string(type.name), add});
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
