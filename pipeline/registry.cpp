#include "sluice/pipeline/registry.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/providers.hpp"

namespace sluice {
namespace {

struct Registry {
  std::vector<ComponentType> types;
  std::map<std::pair<std::string, std::string>, Provider> providers;  // by kind and name
  std::optional<std::vector<RegistryEntry>> pending;                  // while a library is being loaded
};

Registry& registry() {
  static Registry all;
  return all;
}

}  // namespace

void register_entry(RegistryEntry entry) {
  if (registry().pending) return registry().pending->push_back(std::move(entry));
  if (!registry().providers.try_emplace({std::string(entry.kind), entry.name}).second)
    throw std::logic_error("two components are registered as '" + entry.name + "'");
  entry.add();
}

size_t register_from(const Provider& provider, const std::function<void()>& load) {
  registry().pending.emplace();
  load();
  const std::vector<RegistryEntry> entries = *std::exchange(registry().pending, std::nullopt);
  auto providers = registry().providers;
  for (const RegistryEntry& added : entries) {
    const auto [entry, is_new] = providers.try_emplace({std::string(added.kind), added.name}, provider);
    if (is_new) continue;
    const std::filesystem::path& other = entry->second.library;
    const std::string subject = fmt::format("a {} named '{}'", added.kind, added.name);
    if (other == provider.library) throw InputError(subject + " is registered twice");
    throw InputError(fmt::format("it has {}, and so has {}", subject,
                                 other.empty() ? "Sluice itself" : "the plug-in '" + other.string() + "'"));
  }
  registry().providers = std::move(providers);
  for (const RegistryEntry& added : entries) added.add();
  return entries.size();
}

bool lacks_gpu_kernels(std::string_view stage_type) {
  const auto found = registry().providers.find({"stage", std::string(stage_type)});
  return found != registry().providers.end() && !found->second.has_gpu_kernels;
}

void register_type(const ComponentType& type) {
  const auto add = [type] {
    const auto key = [](const ComponentType& entry) { return std::pair(entry.role, entry.name); };
    std::vector<ComponentType>& types = registry().types;
    types.insert(std::ranges::lower_bound(types, key(type), {}, key), type);
  };
  register_entry({enum_names(type.role).at(static_cast<size_t>(type.role)), std::string(type.name), add});
}

const std::vector<ComponentType>& component_types() {
  return registry().types;
}

const ComponentType& find_type(Role role, std::string_view name) {
  std::vector<std::string> names;
  for (const ComponentType& type : registry().types) {
    if (type.role != role) continue;
    if (type.name == name) return type;
    names.emplace_back(type.name);
  }
  throw InputError(unknown_name(enum_name(role) + " type", name, names));
}

}  // namespace sluice
