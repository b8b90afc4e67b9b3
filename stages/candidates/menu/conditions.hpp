// A menu's lines, as typed.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/settings/parameters.hpp"
#include "sluice/pipeline/settings/words.hpp"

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

struct Condition {
  enum class Kind : std::uint8_t { count, all, any, none, line, random };

  Kind kind = Kind::count;
  Origin origin;

  OneOrMore<Condition> operands;
  std::string line;
  Quantity random;

  std::string of;
  std::optional<u64> count;
  std::optional<u64> at_most;
  std::optional<Quantity> above;
  std::optional<Quantity> below;
  KeyedList<TypedRange> coord;
  KeyedList<TypedRange> index;
  KeyedList<TypedRange> fields;

  void declare(Parameters& parameters);

  // Calls `visit` on it and on all those inside it.
  template <class Visit>
  void for_each(const Visit& visit) {
    visit(*this);
    for (Condition& operand : operands) operand.for_each(visit);
  }
};

struct Line : Condition {
  u64 prescale = 1;

  void declare(Parameters& parameters) {
    Condition::declare(parameters);
    parameters.add("prescale", prescale, "").between(0, 1e15);
  }
};

template <std::derived_from<Condition> Record>
struct Reader<Record> {
  static Record read(const Value& value) {
    if (value.kind == Value::Kind::nothing) refuse_value(value, "a condition, as in {above: 100}, or a line's name");
    Record record = value.kind == Value::Kind::text ? Record{} : read_record<Record>(value);
    record.origin = value.origin;
    if (value.kind == Value::Kind::text) {
      record.kind = Condition::Kind::line;
      record.line = value.text;
    }
    const Value* first = nullptr;
    for (const Value& member : value.items) {
      if (same_word(member.key, "prescale")) continue;
      if (first != nullptr && kind_of(member.key) != record.kind) {
        throw InputError(member.origin, fmt::format("'{}' and '{}' are two conditions; list them under 'all' or 'any'",
                                                    first->key, member.key));
      }
      first = &member;
      record.kind = kind_of(member.key);
    }
    return record;
  }
  static std::string type() { return "condition"; }
  static std::string show(const Record& /*record*/) { return ""; }

 private:
  static Condition::Kind kind_of(const std::string& key) {
    constexpr std::array<std::string_view, 6> kKeys{"count", "all", "any", "not", "line", "random"};
    const auto* found = find_word(kKeys, key);
    return found == kKeys.end() ? Condition::Kind::count : static_cast<Condition::Kind>(found - kKeys.begin());
  }
};

inline void Condition::declare(Parameters& parameters) {
  parameters.add("of", of, "");
  parameters.add("count", count, "");
  parameters.add("at_most", at_most, "");
  parameters.add("above", above, "");
  parameters.add("below", below, "");
  parameters.add("coord", coord, "");
  parameters.add("index", index, "");
  parameters.add("fields", fields, "");
  for (const char* key : {"all", "any", "not"}) parameters.add(key, operands, "");
  parameters.add("line", line, "");
  parameters.add("random", random, "");
}

}  // namespace sluice
