// A range of numbers as it is typed: `[1, 5]`, `[1, null]`, or one number for both ends.
#pragma once

#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

// Both ends belong to it.
struct TypedRange {
  std::optional<Quantity> low;
  std::optional<Quantity> high;
};

template <>
struct Reader<TypedRange> {
  static TypedRange read(const Value& value) {
    const auto end = [](const Value& item) {
      return item.kind == Value::Kind::nothing ? std::nullopt : std::optional(Reader<Quantity>::read(item));
    };
    if (value.kind == Value::Kind::text) return {end(value), end(value)};
    if (value.kind != Value::Kind::list || value.items.size() != 2)
      refuse_value(value, "a number, or a range as in [1, 5] or [1, null]");
    return {end(value.items[0]), end(value.items[1])};
  }
  static std::string type() { return "range"; }
};

}  // namespace sluice
