// How one key makes a type of source into another class, with keys of its own.
#pragma once

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {

// One of these at namespace scope stands in for its type of source wherever that has the key.
struct SourceVariant {
  std::string_view key;
  ComponentType type;

  static std::vector<SourceVariant>& all() {
    static std::vector<SourceVariant> variants;
    return variants;
  }

  // Null if these settings choose none.
  static const ComponentType* chosen_by(const ComponentType& usual, const Value& settings) {
    const auto chosen = std::ranges::find_if(all(), [&](const SourceVariant& variant) {
      return usual.role == Role::source && variant.type.name == usual.name &&
             find_word(settings.items, variant.key, &Value::key) != settings.items.end();
    });
    return chosen == all().end() ? nullptr : &chosen->type;
  }
};

template <class T>
struct VariantRegistration {
  VariantRegistration(std::string_view name, std::string_view key, std::string_view summary) {
    const auto create = []() -> std::unique_ptr<Component> { return std::make_unique<T>(); };
    SourceVariant::all().push_back({key, {Role::source, name, summary, create}});
  }
};

}  // namespace sluice
