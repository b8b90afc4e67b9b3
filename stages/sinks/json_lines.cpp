#include "sluice/stages/sinks/json_lines.hpp"

#include <utility>

namespace sluice {
namespace {

void append_flags(LineWriter& line, std::span<const std::string> names, u128 bits) {
  std::string_view separator;
  line.add('[');
  for (size_t flag = 0; bits != 0; ++flag, bits >>= 1U) {
    if ((bits & 1U) != 0) line.add(std::exchange(separator, ",")).add(names[flag]);
  }
  line.add(']');
}

void append_number(LineWriter& line, const Field& field, const Number& value) {
  field.is_real ? line.add_real(value.real) : line.add_integer(value.integer);
}

void append_value(LineWriter& line, const Field& field, const std::vector<std::string>& names, const Number& value) {
  if (field.is_mark) {
    line.add("true");
  } else if (field.as_json) {
    line.add(field.as_json(value.integer));
  } else if (!field.flags.empty()) {
    append_flags(line, names, static_cast<u128>(value.integer));
  } else if (!field.choices.empty()) {
    line.add(names.at(static_cast<size_t>(value.integer)));
  } else {
    append_number(line, field, value);
  }
}

bool continues_list(const std::vector<Field>& fields, size_t place) {
  return place > 0 && place < fields.size() && fields[place].is_item && fields[place - 1].name == fields[place].name;
}

}  // namespace

JsonLines::JsonLines(const Catalog& catalog) {
  for (const Schema& schema : catalog) {
    Layout& layout =
        layouts_.emplace_back(Layout{schema, R"({"stage":)" + json_quoted(schema.stage) + R"(,"index":{)"});
    layout.calendar = Calendar::of(schema);
    for (const Axis& axis : schema.axes) layout.axis_keys.push_back(json_quoted(axis.name) + ":");
    for (size_t place = 0; place < schema.fields.size(); ++place) {
      const Field& field = schema.fields[place];
      std::vector<std::string> names;
      std::ranges::transform(field.flags.empty() ? field.choices : field.flags, std::back_inserter(names), json_quoted);
      const bool is_plain =
          names.empty() && !field.is_hidden && !field.is_optional && !field.is_mark && !field.is_item && !field.as_json;
      std::string key = "," + json_quoted(field.name) + (field.is_item ? ":[" : ":");
      if (continues_list(schema.fields, place)) key = ",";
      layout.columns.push_back(
          {std::move(key), std::move(names), is_plain, field.is_item && !continues_list(schema.fields, place + 1)});
    }
  }
}

void JsonLines::append(std::string& out, const Candidate& candidate, std::span<const Number> fields,
                       std::optional<u64> seq) const {
  const Layout& layout = layouts_[candidate.stage];
  const std::vector<Axis>& axes = layout.schema.axes;
  const auto index = index_of(candidate, axes);

  LineWriter line(out);
  line.add(layout.opening);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axis != 0) line.add(',');
    line.add(layout.axis_keys[axis]).add_integer(index[axis]);
  }
  std::string_view separator = R"(},"coord":{)";
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (const auto& coordinate = axes[axis].coordinate) {
      line.add(std::exchange(separator, ",")).add(layout.axis_keys[axis]).add_coordinate(*coordinate, index[axis]);
    }
  }
  line.add('}');
  for (size_t field = 0; field < layout.columns.size(); ++field) {
    const Number& value = fields[candidate.first_field + field];
    const Column& column = layout.columns[field];
    const Field& described = layout.schema.fields[field];
    if (column.is_plain) [[likely]] {
      append_number(line.add(column.key), described, value);
    } else if (described.is_item || described.is_written(value)) {
      append_value(line.add(column.key), described, column.names, value);
      if (column.ends_list) line.add(']');
    }
  }
  if (const std::optional<double> mjd = layout.calendar ? layout.calendar->mjd_of(candidate) : std::nullopt)
    line.add(R"(,"mjd":)").add_real(*mjd);
  if (candidate.restarts != 0) line.add(R"(,"restarts":)").add_integer(candidate.restarts);
  if (candidate.label.near_gap) line.add(R"(,"near_gap":true)");
  if (candidate.label.has_event) line.add(R"(,"event":)").add_integer(candidate.label.event);
  if (candidate.label.has_timestamp) line.add(R"(,"timestamp":)").add_integer(candidate.label.timestamp);
  if (seq) line.add(R"(,"seq":)").add_integer(*seq);
  line.add("}\n").flush();
}

}  // namespace sluice
