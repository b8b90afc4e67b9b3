// The tree of settings that a pipeline's document is read into.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

// Settings as they were typed, before anything knows their types.
struct Value {
  enum class Kind : std::uint8_t { nothing, text, list, map };

  Kind kind = Kind::nothing;
  std::string key;  // under which its map holds it
  std::string text;
  std::vector<Value> items;
  Origin origin;
  // Kept from a source that --input replaced: it is ignored, not refused, where it no longer applies.
  bool inherited = false;
  // Set if that source was a simulation, which describes nobody's data: the shape of its frames, as in "78, 64".
  std::optional<std::string> simulated_shape{};

  static Value of_text(std::string key, std::string text, const Origin& origin) {
    return {.kind = Kind::text, .key = std::move(key), .text = std::move(text), .origin = origin};
  }

  [[nodiscard]] const Value* find(std::string_view name) const {
    const auto found = std::ranges::find(items, name, &Value::key);
    return kind == Kind::map && found != items.end() ? &*found : nullptr;
  }

  // Adds a member to a map, or replaces the one with its key.
  void set(Value member) {
    kind = Kind::map;
    const auto found = std::ranges::find(items, member.key, &Value::key);
    (found == items.end() ? items.emplace_back() : *found) = std::move(member);
  }

  // The same for settings that are the same, wherever they were typed.
  [[nodiscard]] std::string spelling() const {
    std::string spelt = std::to_string(key.size()) + ':' + key + '=' + std::to_string(text.size()) + ':' + text + '(';
    for (const Value& item : items) spelt += item.spelling();
    return spelt + ')';
  }

  // For messages: "expected a number, found a list".
  [[nodiscard]] std::string describe() const {
    if (kind == Kind::text) return "'" + text + "'";
    if (kind == Kind::nothing) return "nothing";
    return kind == Kind::list ? "a list" : "a map";
  }
};

}  // namespace sluice
