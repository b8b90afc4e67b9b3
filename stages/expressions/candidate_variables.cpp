#include "sluice/stages/expressions/candidate_variables.hpp"

#include <fmt/format.h>

#include <memory>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/stages/common/candidate_numbers.hpp"

namespace sluice::expressions {
namespace {

constexpr Exact kMissing = std::numeric_limits<Exact>::quiet_NaN();

// Gives coordinates as they are written, so that `time <= 0.3` holds where the output says 0.3.
// That goes through text, so a short axis is worked out beforehand.
std::function<double(u64)> written_coordinates(const Axis& axis, bool is_time) {
  constexpr u64 kLongestTable = 65536;
  if (!axis.coordinate->table.empty())
    return [coordinate = *axis.coordinate](u64 index) { return coordinate.at(index); };
  if (is_time || axis.length > kLongestTable)
    return [coordinate = *axis.coordinate](u64 index) { return coordinate_as_written(coordinate, index); };
  std::vector<double> table(axis.length);
  for (u64 place = 0; place < axis.length; ++place)
    table[place] = coordinate_as_written(*axis.coordinate, axis.first_index + place);
  return [written = std::move(table), first = axis.first_index](u64 index) { return written[index - first]; };
}

}  // namespace

Exact in_terms_of_field(const Schema& schema, size_t field, const Quantity& number) {
  const std::string& name = schema.fields[field].name;
  if (name == "value" || name == "area" || name == "prominence")
    return StreamInfo{.scale = schema.scale}.counts_in(number);
  if (field == schema.width_field) return schema.axes[0].samples_in(number);
  if (name == "width") return schema.axes[schema.width_axis].samples_in(number);
  throw InputError(fmt::format("'{}' takes numbers with no unit", name));
}

Variable coordinate_variable(const Axis& axis) {
  Variable variable{axis.name};
  if (!axis.coordinate) {
    variable.refusal = fmt::format("axis '{0}' has no coordinate; write index.{0}, or give the axis a step", axis.name);
    return variable;
  }
  variable.convert = [name = axis.name, unit = axis.coordinate->unit](const Quantity& number) {
    if (const std::optional<Exact> converted = convert_to(number, unit)) return *converted;
    throw InputError(fmt::format("cannot convert '{}' to the unit of axis '{}', which {}", number.unit, name,
                                 unit.empty() ? "has none" : "is " + unit));
  };
  return variable;
}

CandidateVariables::CandidateVariables(const Schema& schema) {
  add_fields(schema);
  for (size_t axis = 0; axis < schema.axes.size(); ++axis) add_axis(schema, axis);
  add_labels(schema);
}

void CandidateVariables::add(Variable variable, Read read) {
  variables_.push_back(std::move(variable));
  readers_.push_back(std::move(read));
}

void CandidateVariables::add_fields(const Schema& schema) {
  const auto shared = std::make_shared<const Schema>(schema);
  const ProblemField problem(schema.fields);
  for (size_t place = 0; place < schema.fields.size(); ++place) {
    const Field& field = schema.fields[place];
    if (field.is_hidden) continue;
    Variable variable{field.name, field.is_real ? Type::real : Type::integer,
                      [shared, place](const Quantity& number) { return in_terms_of_field(*shared, place, number); },
                      field.choices, field.flags};
    if (field.is_mark || !field.flags.empty()) variable.type = Type::truth;
    if (field.is_item || field.as_json)
      variable.refusal = fmt::format("'{}' is a list or a text, which an expression cannot test", field.name);
    // A failed trial has nothing but its `problem`.
    add(std::move(variable),
        [field, place, voids = field.name == "problem" ? ProblemField() : problem](const Request& request) -> Exact {
          const Number& value = request.fields[place];
          if (voids.is_set_in(request.fields) || field.is_absent(value)) return kMissing;
          if (!field.flags.empty()) return static_cast<Exact>((static_cast<u128>(value.integer) >> request.flag) & 1U);
          return field.is_mark ? static_cast<Exact>(value.integer != 0) : field.value_of(value);
        });
  }
}

void CandidateVariables::add_axis(const Schema& schema, size_t place) {
  const Axis& axis = schema.axes[place];
  u64 cells_inside = 1;
  for (size_t later = place + 1; later < schema.axes.size(); ++later) cells_inside *= schema.axes[later].length;
  const auto index = [place, cells_inside, first = axis.first_index, length = axis.length](const Request& request) {
    return place == 0 ? request.candidate.frame : first + (request.candidate.cell / cells_inside % length);
  };
  Variable variable = coordinate_variable(axis);
  Read coordinate;
  if (axis.coordinate) {
    coordinate = [index, at = written_coordinates(axis, place == 0)](const Request& request) {
      return at(index(request));
    };
  }
  for (const char* prefix : {"", "coord."}) {
    variable.name = prefix + axis.name;
    add(variable, coordinate);
  }
  add({"index." + axis.name, Type::integer}, index);
}

void CandidateVariables::add_labels(const Schema& schema) {
  if (const std::optional<Calendar> calendar = Calendar::of(schema)) {
    add({"mjd"}, [dates = *calendar](const Request& request) -> Exact {
      return dates.mjd_of(request.candidate).value_or(kMissing);
    });
  }
  add({"event", Type::integer}, [](const Request& request) {
    const FrameLabel& label = request.candidate.label;
    return label.has_event ? static_cast<Exact>(label.event) : kMissing;
  });
  add({"timestamp", Type::integer}, [](const Request& request) {
    const FrameLabel& label = request.candidate.label;
    return label.has_timestamp ? static_cast<Exact>(label.timestamp) : kMissing;
  });
  add({"near_gap", Type::truth}, [](const Request& request) { return request.candidate.label.near_gap; });
  add({"restarts", Type::integer}, [](const Request& request) { return request.candidate.restarts; });
}

}  // namespace sluice::expressions
