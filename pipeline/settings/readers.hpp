// Reader<T> turns a Value into a T or throws an InputError, names the type for the reference, and shows a
// default. Specialise it to give a stage a parameter type of its own.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sluice/kernels/base/level.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

struct Rate {
  double hertz = 0;
};

// A lone value or a list of them.
template <class T>
struct OneOrMore : std::vector<T> {};

// A map whose keys the user chooses, in the order typed.
template <class T>
struct Keyed {
  std::string key;
  T value;
  Origin origin;
};
template <class T>
struct KeyedList : std::vector<Keyed<T>> {};

// An enum is read by name if enum_names() lists its names in order.
constexpr auto enum_names(SampleType /*tag*/) {
  return kSampleTypeNames;
}
constexpr auto enum_names(Polarity /*tag*/) {
  return std::array<std::string_view, 2>{"positive", "negative"};
}

template <class Enum>
std::string enum_name(Enum value) {
  return std::string(enum_names(value).at(static_cast<size_t>(value)));
}

[[noreturn]] void refuse_value(const Value& value, std::string_view expected);
size_t read_choice(const Value& value, std::span<const std::string_view> names);
std::string describe_choices(std::span<const std::string_view> names);

// Defined in readers.cpp for bool, u64, double, strings, paths, Quantity, Duration and Rate.
template <class T>
struct Reader {
  static T read(const Value& value);
  static std::string type();
  static std::string show(const T& value);
};

template <class Enum>
  requires std::is_enum_v<Enum>
struct Reader<Enum> {
  static Enum read(const Value& value) { return static_cast<Enum>(read_choice(value, enum_names(Enum{}))); }
  static std::string type() { return describe_choices(enum_names(Enum{})); }
  static std::string show(Enum value) { return enum_name(value); }
};

template <class T>
struct Reader<std::optional<T>> {
  static std::optional<T> read(const Value& value) { return Reader<T>::read(value); }
  static std::string type() { return Reader<T>::type(); }
  static std::string show(const std::optional<T>& value) { return value ? Reader<T>::show(*value) : ""; }
};

// Calls `read` on every item, and throws the mistakes of all of them.
template <class Read>
void read_items(const Value& value, const Read& read) {
  Mistakes mistakes;
  for (const Value& item : value.items) {
    try {
      read(item);
    } catch (const InputError& error) {
      mistakes.add(error, item.origin);
    }
  }
  mistakes.throw_if_any();
}

template <class T>
struct Reader<std::vector<T>> {
  static std::vector<T> read(const Value& value) {
    if (value.kind != Value::Kind::list) refuse_value(value, "a list, as in [a, b]");
    std::vector<T> list;
    read_items(value, [&](const Value& item) { list.push_back(Reader<T>::read(item)); });
    return list;
  }
  static std::string type() { return "list of " + Reader<T>::type(); }
  static std::string show(const std::vector<T>& /*value*/) { return ""; }
};

template <class T>
struct Reader<OneOrMore<T>> {
  static OneOrMore<T> read(const Value& value) {
    if (value.kind != Value::Kind::list) return {{Reader<T>::read(value)}};
    if (value.items.empty()) throw InputError(value.origin, "the list is empty");
    return {Reader<std::vector<T>>::read(value)};
  }
  static std::string type() { return Reader<T>::type() + " or list"; }
  static std::string show(const OneOrMore<T>& value) { return value.empty() ? "" : Reader<T>::show(value[0]); }
};

template <class T>
struct Reader<KeyedList<T>> {
  static KeyedList<T> read(const Value& value) {
    if (value.kind != Value::Kind::map) refuse_value(value, "a map, as in {name: value}");
    if (value.items.empty()) throw InputError(value.origin, "the map is empty");
    KeyedList<T> list;
    read_items(value, [&](const Value& item) { list.push_back({item.key, Reader<T>::read(item), item.origin}); });
    return list;
  }
  static std::string type() { return "map to " + Reader<T>::type(); }
  static std::string show(const KeyedList<T>& /*value*/) { return ""; }
};

}  // namespace sluice
