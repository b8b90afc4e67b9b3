#include "sluice/tools/python/native/column_sink.hpp"

#include <utility>

namespace sluice::python {
namespace {

using Column = ColumnSink::Column;

bool is_no_number(const Field& field) {
  return !field.flags.empty() || !field.choices.empty() || field.is_item || field.as_json;
}

template <class T>
std::vector<T> gather(u64 count, const auto& value_at) {
  std::vector<T> values(count);
  for (u64 row = 0; row < count; ++row) values[row] = static_cast<T>(value_at(row));
  return values;
}

// As int64 where that holds them all, since NumPy turns mixed signs into floats.
Column integer_column(std::string name, u64 count, const auto& value_at) {
  i128 least = 0;
  i128 most = 0;
  for (u64 row = 0; row < count; ++row) {
    least = std::min<i128>(least, value_at(row));
    most = std::max<i128>(most, value_at(row));
  }
  Column column{std::move(name)};
  if (least == static_cast<i64>(least) && most == static_cast<i64>(most)) {
    column.values = gather<i64>(count, value_at);
  } else if (least == 0 && most == static_cast<u64>(most)) {
    column.values = gather<u64>(count, value_at);
  } else {
    column.kind = "wide";
    column.values =
        gather<u64>(2 * count, [&](u64 word) { return static_cast<u128>(value_at(word / 2)) >> (word % 2 * 64); });
  }
  return column;
}

void add_positions(const Schema& schema, std::span<const u64> frames, std::span<const u64> cells,
                   std::vector<Column>& columns) {
  std::vector<Column> coordinates;
  u64 stride = 1;
  for (const Axis& axis : std::span(schema.axes).subspan(1)) stride *= axis.length;
  for (const Axis& axis : schema.axes) {
    const bool is_time = &axis == schema.axes.data();
    if (!is_time) stride /= axis.length;
    const auto index_at = [&](u64 row) {
      return is_time ? frames[row] : axis.first_index + (cells[row] / stride % axis.length);
    };
    columns.push_back(integer_column("index." + axis.name, frames.size(), index_at));
    if (!axis.coordinate) continue;
    const auto coordinate_at = [&](u64 row) { return coordinate_as_written(*axis.coordinate, index_at(row)); };
    coordinates.push_back({.name = "coord." + axis.name, .values = gather<double>(frames.size(), coordinate_at)});
  }
  std::ranges::move(coordinates, std::back_inserter(columns));
}

void add_fields(const Schema& schema, u64 count, std::span<const Number> numbers, std::vector<Column>& columns) {
  for (size_t place = 0; place < schema.fields.size(); ++place) {
    const Field& field = schema.fields[place];
    if (field.is_hidden) continue;
    if (is_no_number(field)) {
      if (columns.back().name != field.name) columns.push_back({field.name, "json"});
      continue;
    }
    const auto at = [&](u64 row) { return numbers[(row * schema.fields.size()) + place]; };
    Column& column = columns.emplace_back(
        field.is_real
            ? Column{.name = field.name, .values = gather<double>(count, [&](u64 row) { return at(row).real; })}
            : integer_column(field.name, count, [&](u64 row) { return at(row).integer; }));
    if (field.is_mark) column.kind = "mark";
    for (u64 row = 0; row < count && field.is_optional; ++row) {
      if (field.is_absent(at(row))) column.absent.push_back(row);
    }
  }
}

void add_labels(u64 count, std::vector<FrameLabel> labels, std::vector<Column>& columns) {
  if (labels.empty()) return;
  labels.resize(count);
  if (std::ranges::any_of(labels, &FrameLabel::near_gap))
    columns.push_back({"near_gap", "mark", gather<i64>(count, [&](u64 row) { return labels[row].near_gap; })});
  const auto add = [&](const char* name, bool FrameLabel::* is_there, u64 FrameLabel::* value) {
    if (std::ranges::none_of(labels, is_there)) return;
    Column& column = columns.emplace_back(integer_column(name, count, [&](u64 row) { return labels[row].*value; }));
    for (u64 row = 0; row < count; ++row) {
      if (!(labels[row].*is_there)) column.absent.push_back(row);
    }
  };
  add("event", &FrameLabel::has_event, &FrameLabel::event);
  add("timestamp", &FrameLabel::has_timestamp, &FrameLabel::timestamp);
}

}  // namespace

void ColumnSink::open(const Catalog& catalog, Control& /*control*/) {
  catalog_ = catalog;
  json_ = JsonLines(catalog);
  waiting_.edit()->stages.resize(catalog.size());
  for (const Schema& schema : catalog) needs_lines_.push_back(std::ranges::any_of(schema.fields, is_no_number));
}

void ColumnSink::write(const CandidateBatch& batch) {
  const auto waiting = waiting_.edit();
  for (const Candidate& candidate : batch.candidates) {
    Kept& kept = waiting->stages[candidate.stage];
    if (const FrameLabel& label = candidate.label; label.has_event || label.has_timestamp || label.near_gap) {
      kept.labels.resize(kept.rows.size());
      kept.labels.push_back(label);
    }
    if (candidate.restarts != 0) {
      kept.restarts.resize(kept.rows.size());
      kept.restarts.push_back(candidate.restarts);
    }
    kept.rows.push_back(waiting->candidates++);
    kept.frames.push_back(candidate.frame);
    kept.cells.push_back(candidate.cell);
    const auto fields = std::span(batch.fields).subspan(candidate.first_field, catalog_[candidate.stage].fields.size());
    kept.fields.insert(kept.fields.end(), fields.begin(), fields.end());
    if (needs_lines_[candidate.stage]) json_.append(kept.lines, candidate, batch.fields);
  }
  delivered_ += batch.candidates.size();
}

std::vector<ColumnSink::Table> ColumnSink::take() {
  std::vector<Kept> taken(catalog_.size());
  if (const auto waiting = waiting_.edit(); std::exchange(waiting->candidates, 0) != 0) taken.swap(waiting->stages);
  std::vector<Table> tables;
  for (size_t stage = 0; stage < catalog_.size(); ++stage) {
    if (catalog_[stage].published) tables.push_back(tabulate(catalog_[stage], std::move(taken[stage])));
  }
  return tables;
}

ColumnSink::Table ColumnSink::tabulate(const Schema& schema, Kept kept) {
  const u64 count = kept.rows.size();
  Table table{.stage = schema.stage, .rows = std::move(kept.rows), .lines = std::move(kept.lines)};
  add_positions(schema, kept.frames, kept.cells, table.columns);
  add_fields(schema, count, kept.fields, table.columns);
  const bool has_restarts = !kept.restarts.empty();
  if (has_restarts) kept.restarts.resize(count);
  if (const std::optional<Calendar> calendar = Calendar::of(schema)) {
    const auto date_at = [&](u64 row) {
      return static_cast<double>(
          calendar->date_of({has_restarts ? kept.restarts[row] : 0, kept.frames[row]}).value_or(NAN));
    };
    table.columns.push_back({.name = "mjd", .values = gather<double>(count, date_at)});
  }
  if (has_restarts)
    table.columns.push_back(integer_column("restarts", count, [&](u64 row) { return kept.restarts[row]; }));
  add_labels(count, std::move(kept.labels), table.columns);
  return table;
}

}  // namespace sluice::python
