// One table for the candidates of all stages, with the columns that pandas.json_normalize makes of their JSON.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/candidate_numbers.hpp"
#include "sluice/stages/io/csv_cell.hpp"
#include "sluice/stages/sinks/text_sink.hpp"

namespace sluice {
namespace {

void append_field_cell(std::string& cell, const Field& field, const Number& value) {
  if (field.is_mark) {
    cell += "true";
  } else if (field.as_json) {
    const std::string text = field.as_json(value.integer);
    const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    cell += json.is_number() ? text : as_text_cell(json.is_string() ? json.get<std::string>() : text);
  } else if (!field.flags.empty()) {
    std::vector<std::string_view> names;
    for (size_t flag = 0; flag < field.flags.size(); ++flag) {
      if (((static_cast<u128>(value.integer) >> flag) & 1U) != 0) names.emplace_back(field.flags[flag]);
    }
    cell += as_text_cell(fmt::format("{}", fmt::join(names, "|")));
  } else if (!field.choices.empty()) {
    cell += as_text_cell(field.choices.at(static_cast<size_t>(value.integer)));
  } else if (!field.is_real) {
    append_integer(cell, value.integer);
  } else if (std::isinf(value.real)) {
    cell += value.real < 0 ? "-inf" : "inf";
  } else if (!std::isnan(value.real)) {
    append_real(cell, value.real);
  }
}

class CsvSink final : public TextSink {
 public:
  CsvSink() : TextSink("csv") {}

 private:
  // A stage's schema, and the column of each of its parts.
  struct Layout {
    Schema schema;
    std::string name;
    std::optional<Calendar> calendar;
    std::vector<size_t> indices;
    std::vector<size_t> coordinates;  // for each axis that has one
    std::vector<size_t> fields;
  };

  size_t column_for(const std::string& name) {
    const auto [entry, is_new] = columns_.emplace(name, columns_.size());
    if (is_new) header_.append(entry->second == 0 ? "" : ",").append(as_text_cell(name));
    return entry->second;
  }

  void lay_out(const Catalog& catalog) override {
    for (size_t stage = 0; stage < catalog.size(); ++stage) {
      if (catalog[stage].published) layouts_[stage] = {catalog[stage], as_text_cell(catalog[stage].stage)};
    }
    column_for("stage");
    for (auto& [stage, layout] : layouts_) {
      for (const Axis& axis : layout.schema.axes) layout.indices.push_back(column_for("index." + axis.name));
    }
    for (auto& [stage, layout] : layouts_) {
      for (const Axis& axis : layout.schema.axes)
        layout.coordinates.push_back(axis.coordinate ? column_for("coord." + axis.name) : 0);
    }
    for (auto& [stage, layout] : layouts_) lay_out_fields(layout);
    for (auto& [stage, layout] : layouts_) {
      layout.calendar = Calendar::of(layout.schema);
      if (layout.calendar) mjd_ = column_for("mjd");
    }
    near_gap_ = column_for("near_gap");
    event_ = column_for("event");
    timestamp_ = column_for("timestamp");
    restarts_ = column_for("restarts");
    cells_.resize(columns_.size());
  }

  void lay_out_fields(Layout& layout) {
    std::map<std::string, size_t> items;
    for (const Field& field : layout.schema.fields)
      layout.fields.push_back(
          column_for(field.is_item ? fmt::format("{}.{}", field.name, items[field.name]++) : field.name));
  }

  [[nodiscard]] ResultKind kind() const override {
    return {"candidates as CSV", "(\xef\xbb\xbf)?stage,(index\\.|near_gap,)"};
  }

  [[nodiscard]] std::string header() const override { return header_ + '\n'; }

  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) override {
    const Layout& layout = layouts_.at(candidate.stage);
    const Schema& schema = layout.schema;
    for (std::string& cell : cells_) cell.clear();
    cells_[0] = layout.name;
    const auto index = index_of(candidate, schema.axes);
    for (size_t axis = 0; axis < schema.axes.size(); ++axis) {
      append_integer(cells_[layout.indices[axis]], index[axis]);
      if (const auto& coordinate = schema.axes[axis].coordinate)
        append_coordinate(cells_[layout.coordinates[axis]], *coordinate, index[axis]);
    }
    for (size_t field = 0; field < schema.fields.size(); ++field) {
      const Number& value = fields[candidate.first_field + field];
      if (schema.fields[field].is_written(value))
        append_field_cell(cells_[layout.fields[field]], schema.fields[field], value);
    }
    if (layout.calendar && candidate.has_date()) append_real(cells_[mjd_], layout.calendar->mjd_at(candidate.frame));
    if (candidate.label.near_gap) cells_[near_gap_] = "true";
    if (candidate.label.has_event) cells_[event_] = std::to_string(candidate.label.event);
    if (candidate.label.has_timestamp) cells_[timestamp_] = std::to_string(candidate.label.timestamp);
    if (candidate.restarts != 0) cells_[restarts_] = std::to_string(candidate.restarts);
    for (const std::string& cell : cells_) out.append(cell) += ',';
    out.back() = '\n';
  }

  std::map<size_t, Layout> layouts_;  // by stage, for those that publish
  std::map<std::string, size_t> columns_;
  std::string header_;
  size_t mjd_ = 0;
  size_t near_gap_ = 0;
  size_t event_ = 0;
  size_t timestamp_ = 0;
  size_t restarts_ = 0;
  std::vector<std::string> cells_;
};

const Registration<CsvSink> kRegistration("csv", "Writes candidates as one table, for pandas or a spreadsheet.");

}  // namespace
}  // namespace sluice
