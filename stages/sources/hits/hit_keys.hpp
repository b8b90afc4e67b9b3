// The keys that say how the columns of a table become hits.
#pragma once

#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {

// Which of a table's columns make a hit: its time, one for each further axis, and then its fields.
struct HitColumns {
  struct Part {
    std::string column;
    std::optional<size_t> place;  // among those that are read. With none, it is `constant` in every hit.
    u64 constant = 0;
  };

  std::vector<Part> parts;
  std::vector<size_t> to_read;
  std::vector<std::string> left_out;  // because they hold no numbers

  // One for each part. They last as long as `read` and this object do.
  [[nodiscard]] std::vector<ColumnView> views(std::span<const ColumnView> read) const;
};

// How one input's time column becomes ticks.
struct HitClock {
  std::optional<double> resolution;
  std::optional<u64> wrap;
  i64 offset = 0;
  std::optional<u64> disorder;
};

class HitKeys {
 public:
  void declare(Parameters& parameters);

  // The stream's axes, as yet with no fields. Nothing after a mistake.
  std::optional<StreamInfo> describe(u64 inputs, Checker& check);
  // The first table settles the fields, which later ones must have too. Throws an InputError.
  HitColumns choose(std::span<const StoredColumn> stored, u64 input);
  // Adds the fields to the stream, or widens them to hold these columns too.
  void add_fields(const HitColumns& columns, std::span<const ColumnView> read, StreamInfo& stream,
                  Checker& check) const;
  HitClock clock_of(u64 input, const Axis& time, Checker& check) const;

  // The columns that the keys name, which help to find a text table's header.
  [[nodiscard]] std::vector<std::string> named_columns() const;
  [[nodiscard]] bool wraps() const { return wrap_.has_value(); }
  [[nodiscard]] double resolution() const { return resolution_.value_or(1); }
  bool apply_labels(StreamInfo& stream, Checker& check) const { return labels_.apply(stream, check); }

 private:
  [[nodiscard]] std::string column_for(const std::string& name) const;
  void settle_fields(std::span<const StoredColumn> stored, HitColumns& chosen);

  KeyedList<std::string> hits_;
  std::vector<u64> shape_;
  OneOrMore<std::string> columns_;
  std::optional<double> resolution_;
  std::optional<u64> wrap_;
  OneOrMore<Quantity> offsets_;
  std::optional<Quantity> disorder_;
  StreamLabels labels_;

  std::vector<std::string> axis_names_;
  std::optional<std::vector<std::string>> field_columns_;  // beside `value`
};

}  // namespace sluice
