// The types of source, stage and sink that a pipeline may name.
#pragma once

#include <functional>

#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/source.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

enum class Role : std::uint8_t { source, stage, sink };
constexpr auto enum_names(Role /*tag*/) {
  return std::array<std::string_view, 3>{"source", "stage", "sink"};
}

template <class T>
inline constexpr Role kRoleOf =
    std::is_base_of_v<Source, T> ? Role::source : (std::is_base_of_v<Sink, T> ? Role::sink : Role::stage);

struct ComponentType {
  Role role;
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Component> (*create)();
};

void register_type(const ComponentType& type);

// All types, sorted by role and then by name.
const std::vector<ComponentType>& component_types();

// If there is no such type, it throws an InputError that names the nearest.
const ComponentType& find_type(Role role, std::string_view name);

// One of these at namespace scope makes a component available to pipelines.
template <class T>
struct Registration {
  Registration(std::string_view name, std::string_view summary) {
    register_type({kRoleOf<T>, name, summary, []() -> std::unique_ptr<Component> { return std::make_unique<T>(); }});
  }
};

}  // namespace sluice
