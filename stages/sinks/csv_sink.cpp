// One table for the candidates of all stages, with the columns that pandas.json_normalize makes of their JSON.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/candidate_numbers.hpp"
#include "sluice/stages/io/csv_cell.hpp"
#include "sluice/stages/sinks/text_sink.hpp"

namespace sluice {
namespace {

void append_field_cell(LineWriter& line, const Field& field, const Number& value) {
  if (field.is_mark) {
    line.add("true");
  } else if (field.as_json) {
    const std::string text = field.as_json(value.integer);
    const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    line.add(json.is_number() ? text : as_text_cell(json.is_string() ? json.get<std::string>() : text));
  } else if (!field.flags.empty()) {
    std::vector<std::string_view> names;
    for (size_t flag = 0; flag < field.flags.size(); ++flag) {
      if (((static_cast<u128>(value.integer) >> flag) & 1U) != 0) names.emplace_back(field.flags[flag]);
    }
    line.add(as_text_cell(fmt::format("{}", fmt::join(names, "|"))));
  } else if (!field.choices.empty()) {
    line.add(as_text_cell(field.choices.at(static_cast<size_t>(value.integer))));
  } else if (!field.is_real) {
    line.add_integer(value.integer);
  } else if (std::isinf(value.real)) {
    line.add(value.real < 0 ? "-inf" : "inf");
  } else if (!std::isnan(value.real)) {
    line.add_real(value.real);
  }
}

class CsvSink final : public TextSink {
 public:
  CsvSink() : TextSink("csv") {}

 private:
  enum class Part : std::uint8_t { stage, index, coordinate, field, mjd, near_gap, event, timestamp, restarts };

  // A part of a stage's candidates, and its column.
  struct Cell {
    size_t column;
    Part part;
    size_t place = 0;  // among the axes or the fields
  };

  struct Layout {
    Schema schema;
    std::string name;
    std::optional<Calendar> calendar;
    std::vector<Cell> cells;  // from left to right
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
    add_to_all("stage", Part::stage);
    for (auto& [stage, layout] : layouts_) lay_out_axes(layout, "index.", Part::index);
    for (auto& [stage, layout] : layouts_) lay_out_axes(layout, "coord.", Part::coordinate);
    for (auto& [stage, layout] : layouts_) lay_out_fields(layout);
    for (auto& [stage, layout] : layouts_) {
      layout.calendar = Calendar::of(layout.schema);
      if (layout.calendar) layout.cells.push_back({column_for("mjd"), Part::mjd});
    }
    add_to_all("near_gap", Part::near_gap);
    add_to_all("event", Part::event);
    add_to_all("timestamp", Part::timestamp);
    add_to_all("restarts", Part::restarts);
    for (auto& [stage, layout] : layouts_) std::ranges::sort(layout.cells, {}, &Cell::column);
  }

  void add_to_all(const std::string& name, Part part) {
    const size_t column = column_for(name);
    for (auto& [stage, layout] : layouts_) layout.cells.push_back({column, part});
  }

  void lay_out_axes(Layout& layout, const std::string& prefix, Part part) {
    for (size_t place = 0; place < layout.schema.axes.size(); ++place) {
      const Axis& axis = layout.schema.axes[place];
      if (part == Part::index || axis.coordinate) layout.cells.push_back({column_for(prefix + axis.name), part, place});
    }
  }

  void lay_out_fields(Layout& layout) {
    std::map<std::string, size_t> items;
    for (size_t place = 0; const Field& field : layout.schema.fields) {
      const std::string name = field.is_item ? field.name + "." + std::to_string(items[field.name]++) : field.name;
      if (!field.is_hidden) layout.cells.push_back({column_for(name), Part::field, place});
      ++place;
    }
  }

  [[nodiscard]] ResultKind kind() const override {
    return {"candidates as CSV", "(\xef\xbb\xbf)?stage,(index\\.|near_gap,)"};
  }

  [[nodiscard]] std::string header() const override { return header_ + '\n'; }

  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) override {
    const Layout& layout = layouts_.at(candidate.stage);
    const auto index = index_of(candidate, layout.schema.axes);
    const Number* values = fields.data() + candidate.first_field;
    LineWriter line(out);
    size_t commas = 0;
    for (const Cell& cell : layout.cells) {
      if (!has(candidate, values, layout, cell)) continue;
      for (; commas < cell.column; ++commas) line.add(',');
      append_cell(line, candidate, values, index, layout, cell);
    }
    for (; commas + 1 < columns_.size(); ++commas) line.add(',');
    line.add('\n').flush();
  }

  static bool has(const Candidate& candidate, const Number* values, const Layout& layout, const Cell& cell) {
    switch (cell.part) {
      case Part::field: return layout.schema.fields[cell.place].is_written(values[cell.place]);
      case Part::mjd: return layout.calendar->mjd_of(candidate).has_value();
      case Part::near_gap: return candidate.label.near_gap;
      case Part::event: return candidate.label.has_event;
      case Part::timestamp: return candidate.label.has_timestamp;
      case Part::restarts: return candidate.restarts != 0;
      default: return true;
    }
  }

  static void append_cell(LineWriter& line, const Candidate& candidate, const Number* values,
                          std::span<const u64> index, const Layout& layout, const Cell& cell) {
    const size_t place = cell.place;
    switch (cell.part) {
      case Part::stage: line.add(layout.name); break;
      case Part::index: line.add_integer(index[place]); break;
      case Part::coordinate: line.add_coordinate(*layout.schema.axes[place].coordinate, index[place]); break;
      case Part::field: append_field_cell(line, layout.schema.fields[place], values[place]); break;
      case Part::mjd: line.add_real(*layout.calendar->mjd_of(candidate)); break;
      case Part::near_gap: line.add("true"); break;
      case Part::event: line.add_integer(candidate.label.event); break;
      case Part::timestamp: line.add_integer(candidate.label.timestamp); break;
      case Part::restarts: line.add_integer(candidate.restarts); break;
    }
  }

  std::map<size_t, Layout> layouts_;  // by stage, for those that publish
  std::map<std::string, size_t> columns_;
  std::string header_;
};

const Registration<CsvSink> kRegistration("csv", "Writes candidates as one table, for pandas or a spreadsheet.");

}  // namespace
}  // namespace sluice
