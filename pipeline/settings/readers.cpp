#include "sluice/pipeline/settings/readers.hpp"

#include <fmt/format.h>

#include <boost/mp11/algorithm.hpp>
#include <cmath>

#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

using Path = std::filesystem::path;

const std::string& filled_text(const Value& value, std::string_view expected) {
  if (value.kind != Value::Kind::text || value.text.empty()) refuse_value(value, expected);
  return value.text;
}

Quantity read_quantity(const Value& value, std::string_view expected) {
  std::optional<Quantity> quantity = parse_quantity(filled_text(value, expected));
  if (!quantity && value.text.find(',') != std::string::npos)
    refuse_value(value, std::string(expected) + ", with a decimal point and no comma");
  if (!quantity) refuse_value(value, expected);
  return *quantity;
}

void parse(const Value& value, bool& flag) {
  constexpr std::array<std::string_view, 6> kFalseThenTrue{"false", "true", "no", "yes", "off", "on"};
  const auto* found = find_word(kFalseThenTrue, filled_text(value, Reader<bool>::type()));
  if (found == kFalseThenTrue.end()) refuse_value(value, Reader<bool>::type());
  flag = (found - kFalseThenTrue.begin()) % 2 == 1;
}

void parse(const Value& value, u64& count) {
  constexpr std::string_view kExpected = "a whole number, 0 or more";
  const auto [number, unit] = read_quantity(value, kExpected);
  if (!unit.empty() || number < 0 || number >= 0x1p64L || number != std::floor(number)) refuse_value(value, kExpected);
  count = static_cast<u64>(number);
}

void parse(const Value& value, double& real) {
  const Quantity quantity = read_quantity(value, "a number");
  if (!quantity.unit.empty()) refuse_value(value, "a number with no unit");
  real = static_cast<double>(quantity.number);
}

void parse(const Value& value, std::string& text) {
  text = filled_text(value, "a name");
}

void parse(const Value& value, Path& path) {
  path = filled_text(value, "a path");
  if (path != "-" && value.origin.is_file()) {
    const Path folder = Path(value.origin.name).parent_path();
    if (path.is_relative()) path = folder / path;
  }
}

void parse(const Value& value, Quantity& quantity) {
  quantity = read_quantity(value, "a number");
}

void parse(const Value& value, Duration& duration) {
  constexpr std::string_view kExpected = "a time of 1 ns or more with its unit, as in 200us";
  const long double nanoseconds = std::round(convert_to(read_quantity(value, kExpected), "ns").value_or(0));
  if (nanoseconds < 1 || nanoseconds > 1e18L) refuse_value(value, kExpected);
  duration = Duration(static_cast<i64>(nanoseconds));
}

void parse(const Value& value, Rate& rate) {
  constexpr std::string_view kExpected = "a rate of 1 mHz or more, as in 500 or 10kHz";
  const Quantity quantity = read_quantity(value, kExpected);
  rate.hertz = static_cast<double>(quantity.unit.empty() ? quantity.number : convert_to(quantity, "Hz").value_or(0));
  if (rate.hertz < 1e-3) refuse_value(value, kExpected);
}

}  // namespace

void refuse_value(const Value& value, std::string_view expected) {
  throw InputError(value.origin, fmt::format("expected {}, found {}", expected, value.describe()));
}

size_t read_choice(const Value& value, std::span<const std::string_view> names) {
  const auto found = find_word(names, filled_text(value, "one of " + describe_choices(names)));
  if (found == names.end()) {
    throw InputError(value.origin,
                     unknown_name("value", value.text, std::vector<std::string>(names.begin(), names.end())));
  }
  return static_cast<size_t>(found - names.begin());
}

std::string describe_choices(std::span<const std::string_view> names) {
  return fmt::format("{}", fmt::join(names, ", "));
}

template <class T>
T Reader<T>::read(const Value& value) {
  T result{};
  parse(value, result);
  return result;
}

template <class T>
std::string Reader<T>::type() {
  using Types = boost::mp11::mp_list<bool, u64, double, std::string, Path, Quantity, Duration, Rate>;
  constexpr std::array kNames{"true or false", "whole number", "number",   "text",
                              "path",          "quantity",     "duration", "rate"};
  return std::get<boost::mp11::mp_find<Types, T>::value>(kNames);
}

template <class T>
std::string Reader<T>::show(const T& value) {
  if constexpr (std::is_same_v<T, Quantity>) {
    return fmt::format("{}{}{}", static_cast<double>(value.number), value.unit.empty() ? "" : " ", value.unit);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return format_duration(value);
  } else if constexpr (std::is_same_v<T, Rate>) {
    return fmt::format("{} Hz", value.hertz);
  } else if constexpr (std::is_same_v<T, Path>) {
    return value.string();
  } else {
    return fmt::format("{}", value);
  }
}

template struct Reader<bool>;
template struct Reader<u64>;
template struct Reader<double>;
template struct Reader<std::string>;
template struct Reader<Path>;
template struct Reader<Quantity>;
template struct Reader<Duration>;
template struct Reader<Rate>;

}  // namespace sluice
