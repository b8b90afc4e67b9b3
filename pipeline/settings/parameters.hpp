// Declares a component's keys once, for reading, checking, the reference and the schema.
#pragma once

#include <deque>
#include <functional>
#include <limits>

#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

struct Parameter {
  std::string name;
  std::string type;
  std::string help;
  std::string default_text;
  std::function<void(const Value&)> assign;
  bool is_required = false;
  bool is_changeable = false;
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();

  Parameter& required() {
    is_required = true;
    default_text.clear();
    return *this;
  }

  // It may be set while the run goes on. See Stage::adopt.
  Parameter& changeable() {
    is_changeable = true;
    return *this;
  }

  // The range of every bare number in the value.
  Parameter& at_least(double lowest) {
    least = lowest;
    return *this;
  }

  Parameter& between(double lowest, double highest) {
    most = highest;
    return at_least(lowest);
  }

  // "1 to 64", "0 or more", or nothing.
  [[nodiscard]] std::string describe_range() const;
};

// The one declaration of a component's parameters, which gives both validation and the reference.
class Parameters {
 public:
  // Binds a key to a variable, whose present value is the default.
  template <class T>
  Parameter& add(std::string name, T& target, std::string help) {
    return list_.emplace_back(Parameter{std::move(name), Reader<T>::type(), std::move(help), Reader<T>::show(target),
                                        [&target](const Value& value) { target = Reader<T>::read(value); }});
  }

  // Assigns all that it can. Returns the keys that were wrong or missing, whose variables keep their defaults.
  std::vector<std::string> read(const Value& map, Mistakes& mistakes) const;

  [[nodiscard]] const std::deque<Parameter>& list() const { return list_; }

 private:
  std::deque<Parameter> list_;
};

// Reads a nested map into anything that has `declare(Parameters&)`.
template <class Record>
Record read_record(const Value& value) {
  Record record;
  Parameters parameters;
  record.declare(parameters);
  Mistakes mistakes;
  parameters.read(value, mistakes);
  mistakes.throw_if_any();
  return record;
}

}  // namespace sluice
