// The base of the sinks that write the files of other programs, whose columns are fixed.
#pragma once

#include <fmt/format.h>

#include "sluice/stages/sinks/text_sink.hpp"

namespace sluice {

// Candidates' positions on one axis.
class AxisColumn {
 public:
  // Throws an InputError unless the axis has a coordinate, in a unit that converts if one is named.
  AxisColumn(const Schema& schema, std::string_view name, std::string_view unit = "") {
    const auto found = std::ranges::find(schema.axes, name, &Axis::name);
    if (found == schema.axes.end()) throw InputError(fmt::format("they have no axis '{}'", name));
    const std::optional<Coordinate> converted = unit.empty() ? found->coordinate : found->coordinate_in(unit);
    if (!converted)
      throw InputError(fmt::format("their axis '{}' has no coordinate{}{}", name, unit.empty() ? "" : " in ", unit));
    coordinate = *converted;
    first_index = found->first_index;
    length = found->length;
    for (auto later = found + 1; later != schema.axes.end(); ++later) stride_ *= later->length;
  }

  // The candidate's index on this axis, which must not be time.
  [[nodiscard]] u64 index_of(const Candidate& candidate) const {
    return first_index + (candidate.cell / stride_ % length);
  }
  [[nodiscard]] double of(const Candidate& candidate) const { return coordinate.at(index_of(candidate)); }

  Coordinate coordinate;
  u64 first_index;
  u64 length;

 private:
  u64 stride_ = 1;
};

// A field that candidates may lack.
class FieldColumn {
 public:
  FieldColumn(const Schema& schema, std::string_view name) {
    const auto found = std::ranges::find(schema.fields, name, &Field::name);
    if (found == schema.fields.end()) return;
    place_ = found - schema.fields.begin();
    field_ = *found;
  }

  [[nodiscard]] bool exists() const { return place_.has_value(); }

  template <class T>
  [[nodiscard]] T of(std::span<const Number> fields, T otherwise) const {
    if (!place_ || field_.is_absent(fields[*place_])) return otherwise;
    return field_.is_real ? static_cast<T>(fields[*place_].real) : static_cast<T>(fields[*place_].integer);
  }

 private:
  std::optional<size_t> place_;
  Field field_;
};

// `Columns` is made from a Schema, and throws an InputError if that does not suit.
template <class Columns>
class TableSink : public TextSink {
 public:
  [[nodiscard]] bool has_fixed_columns() const final { return true; }

  void accept(const Schema& schema) const final {
    try {
      const Columns unused(schema);
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("{} cannot write the candidates of '{}': {}. It takes {}; give other stages "
                      "'publish: false'",
                      report().type, schema.stage, error.what(), Columns::kTakes));
    }
  }

 protected:
  using TextSink::TextSink;

  // Heimdall's and turboSETI's rows end in a tab, which tells them from most other tables.
  [[nodiscard]] ResultKind kind() const override { return {"rows of candidates", R"(([-+.\w]+\t)+\n)"}; }
  [[nodiscard]] bool can_tell_restarts() const final { return false; }
  // `fields` are the candidate's own.
  virtual void append_row(std::string& out, const Columns& columns, const Candidate& candidate,
                          std::span<const Number> fields) = 0;
  // The columns of each stage that publishes, by its number.
  [[nodiscard]] const std::map<size_t, Columns>& columns() const { return columns_; }

 private:
  void lay_out(const Catalog& catalog) final {
    for (size_t stage = 0; stage < catalog.size(); ++stage) {
      if (catalog[stage].published) columns_.emplace(stage, Columns(catalog[stage]));
    }
  }

  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) final {
    append_row(out, columns_.at(candidate.stage), candidate, fields.subspan(candidate.first_field));
  }

  std::map<size_t, Columns> columns_;
};

}  // namespace sluice
