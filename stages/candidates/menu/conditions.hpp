// A menu's lines, as typed.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/settings/parameters.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/candidates/menu/frame_names.hpp"
#include "sluice/stages/common/typed_range.hpp"

namespace sluice {

struct Condition {
  enum class Kind : std::uint8_t { count, all, any, none, line, random, where };

  Kind kind = Kind::count;
  Origin origin;

  OneOrMore<Condition> operands;
  std::string line;
  Quantity random;
  TypedWhere where;
  std::vector<Subject> subjects;  // of `where`; the menu finds them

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
    const bool has_where = record.where.expression.has_value();
    for (const Value& member : value.items) {
      if (same_word(member.key, "prescale") || (has_where && same_word(member.key, "of"))) continue;
      if (first != nullptr && kind_of(member.key) != record.kind) {
        throw InputError(member.origin, fmt::format("'{}' and '{}' are two conditions; list them under 'all' or 'any'",
                                                    first->key, member.key));
      }
      first = &member;
      record.kind = kind_of(member.key);
    }
    if (record.kind == Condition::Kind::where && !has_where)
      throw InputError(value.origin, fmt::format("'{}' needs a 'where'", first->key));
    return record;
  }
  static std::string type() { return "condition"; }
  static std::string show(const Record& /*record*/) { return ""; }

 private:
  static Condition::Kind kind_of(const std::string& key) {
    if (same_word(key, "with") || same_word(key, "constants")) return Condition::Kind::where;
    constexpr std::array<std::string_view, 7> kKeys{"count", "all", "any", "not", "line", "random", "where"};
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
  parameters.add("where", where.expression, "");
  parameters.add("with", where.aliases, "");
  parameters.add("constants", where.constants, "");
}

}  // namespace sluice
