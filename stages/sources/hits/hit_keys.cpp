#include "sluice/stages/sources/hits/hit_keys.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {
namespace {

constexpr std::string_view kValueKey = "value";
constexpr std::string_view kInputColumn = "input";

bool has_column(std::span<const StoredColumn> stored, std::string_view name) {
  return find_word(stored, name, &StoredColumn::name) != stored.end();
}

// By its name, or else by its number.
size_t find_column(std::span<const StoredColumn> stored, const std::string& name) {
  auto place = static_cast<size_t>(find_word(stored, name, &StoredColumn::name) - stored.begin());
  if (place == stored.size() && (!parse_plain(name, place) || place >= stored.size())) {
    std::vector<std::string> names;
    for (const StoredColumn& column : stored) names.push_back(column.name);
    throw InputError(unknown_name("column", name, names));
  }
  if (!stored[place].holds_numbers) throw InputError(fmt::format("its column '{}' holds no plain numbers", name));
  if (!parses_as<size_t>(name) && std::ranges::count(stored, stored[place].name, &StoredColumn::name) > 1)
    throw InputError(fmt::format("several columns are named '{}'; choose by number", name));
  return place;
}

void add_column(HitColumns& chosen, std::span<const StoredColumn> stored, const std::string& name) {
  const size_t place = find_column(stored, name);
  chosen.parts.push_back({stored[place].name, chosen.to_read.size()});
  chosen.to_read.push_back(place);
}

SampleType widest_of(SampleType one, SampleType other) {
  if (is_float(one) || is_float(other)) return SampleType::float64;
  return one == SampleType::uint64 || other == SampleType::uint64 ? SampleType::uint64 : SampleType::int64;
}

}  // namespace

std::vector<ColumnView> HitColumns::views(std::span<const ColumnView> read) const {
  std::vector<ColumnView> all;
  all.reserve(parts.size());
  for (const Part& part : parts) {
    all.push_back(part.place ? read[*part.place]
                             : ColumnView{SampleType::int64, reinterpret_cast<const std::byte*>(&part.constant)});
  }
  return all;
}

void HitKeys::declare(Parameters& parameters) {
  parameters
      .add("hits", hits_,
           "The column for `time`, for each other axis and for `value`, as in `{time: t, pmt: ch, value: tot}`.")
      .required();
  parameters.add("shape", shape_, "The length of each axis but `time`.");
  parameters.add("columns", columns_, "The other columns to keep as fields. By default all that hold numbers.");
  parameters.add("resolution", resolution_,
                 "How much of the time column makes a tick, as in `1e-9` for seconds. Times are rounded to it.");
  parameters.add("wrap", wrap_, "The count at which the time column starts again from 0.").between(2, 0x1p62);
  parameters.add("offsets", offsets_, "What is added to the times of each input.");
  parameters.add("disorder", disorder_,
                 "How far a hit may lie behind the latest of its input. One beyond that is late, and is counted and "
                 "left out. Files need no bound, unless their times wrap.");
  labels_.declare(parameters);
}

std::optional<StreamInfo> HitKeys::describe(u64 inputs, Checker& check) {
  if (!offsets_.empty() && offsets_.size() != inputs)
    check.refuse("offsets", fmt::format("{} are listed, and the number of inputs is {}", offsets_.size(), inputs));
  if (resolution_ && *resolution_ <= 0) check.refuse("resolution", "it must be over 0");
  if (wrap_ && resolution_) check.refuse("wrap", "a counter that wraps must count ticks, so it takes no 'resolution'");
  if (wrap_ && !check.given("disorder"))
    check.refuse("wrap", "it needs 'disorder', to tell a new turn from a hit that is late; give 0 for sorted hits");
  StreamInfo stream;
  if (!check.clean() || !check.attempt("shape", [&] { stream = StreamInfo::of_shape(SampleType::uint8, shape_); }))
    return std::nullopt;

  std::vector<std::string> mapped{"time"};
  for (const Keyed<std::string>& entry : hits_) {
    if (!same_word(entry.key, "time") && !same_word(entry.key, kValueKey)) mapped.push_back(entry.key);
  }
  if (!check.given("axes") && mapped.size() != stream.axes.size()) {
    check.refuse("shape", fmt::format("it needs a length for each axis that 'hits' names beside time: [{}]",
                                      fmt::join(mapped.begin() + 1, mapped.end(), ", ")));
    return std::nullopt;
  }
  for (size_t axis = 0; mapped.size() == stream.axes.size() && axis < mapped.size(); ++axis)
    stream.axes[axis].name = mapped[axis];
  labels_.keep_what_suits(stream, shape_, check);
  if (!labels_.apply(stream, check)) return std::nullopt;

  for (const Axis& axis : stream.axes) axis_names_.push_back(axis.name);
  for (const std::string& name : mapped) {
    if (find_word(axis_names_, name) == axis_names_.end())
      check.refuse("hits", unknown_name("axis", name, axis_names_));
  }
  stream.table.emplace();
  return check.clean() ? std::optional(stream) : std::nullopt;
}

// What `hits` leaves out has a column of its own name.
std::string HitKeys::column_for(const std::string& name) const {
  const auto entry = find_word(hits_, name, &Keyed<std::string>::key);
  return entry != hits_.end() ? entry->value : name;
}

std::vector<std::string> HitKeys::named_columns() const {
  std::vector<std::string> names = columns_;
  for (const std::string& axis : axis_names_) names.push_back(column_for(axis));
  std::erase(names, kInputColumn);
  return names;
}

HitColumns HitKeys::choose(std::span<const StoredColumn> stored, u64 input) {
  HitColumns chosen;
  for (const std::string& axis : axis_names_) {
    const std::string column = column_for(axis);
    if (column == kInputColumn && !has_column(stored, column)) {
      chosen.parts.push_back({.column = column, .constant = input});
    } else {
      add_column(chosen, stored, column);
    }
  }
  if (const std::string column = column_for(std::string(kValueKey));
      column == kValueKey && !has_column(stored, column)) {
    chosen.parts.push_back({.column = column, .constant = 1});
  } else {
    add_column(chosen, stored, column);
  }
  if (!field_columns_) settle_fields(stored, chosen);
  for (const std::string& column : *field_columns_) add_column(chosen, stored, column);
  return chosen;
}

void HitKeys::settle_fields(std::span<const StoredColumn> stored, HitColumns& chosen) {
  std::vector<std::string>& fields = field_columns_.emplace();
  std::vector<size_t> taken = chosen.to_read;
  for (const std::string& name : columns_) {
    const size_t place = find_column(stored, name);
    if (std::ranges::count(taken, place) == 0) fields.push_back(name);
    taken.push_back(place);
  }
  // A column with no name is the index that pandas saves.
  for (size_t place = 0; columns_.empty() && place < stored.size(); ++place) {
    if (std::ranges::count(taken, place) == 0 && !stored[place].name.empty())
      (stored[place].holds_numbers ? fields : chosen.left_out).push_back(stored[place].name);
  }
}

void HitKeys::add_fields(const HitColumns& columns, std::span<const ColumnView> read, StreamInfo& stream,
                         Checker& check) const {
  if (!columns.left_out.empty()) {
    check.warn("hits",
               fmt::format("columns that hold no plain numbers are left out: {}. 'columns' chooses those to keep",
                           fmt::join(columns.left_out, ", ")));
  }
  const std::vector<ColumnView> views = columns.views(read);
  std::vector<TableInfo::Column>& fields = stream.table->columns;
  for (size_t field = 0, part = axis_names_.size(); part < views.size(); ++field, ++part) {
    const std::string name = field == 0 ? std::string(kValueKey) : columns.parts[part].column;
    if (field == fields.size()) fields.push_back({parses_as<size_t>(name) ? "column" + name : name, SampleType::int64});
    fields[field].type = widest_of(fields[field].type, views[part].type);
  }
}

HitClock HitKeys::clock_of(u64 input, const Axis& time, Checker& check) const {
  HitClock clock{resolution_, wrap_};
  check.attempt("offsets", [&] {
    if (offsets_.empty()) return;
    const Quantity& typed = offsets_[input];
    // A bare number may be any, so as to take the date off a time that counts from 1970.
    const long double ticks =
        typed.unit.empty() ? std::abs(typed.number) : time.samples_in({std::abs(typed.number), typed.unit});
    if (ticks >= 0x1p63L) throw InputError("it must be under 2^63 ticks");
    clock.offset = std::llround(std::copysign(ticks, typed.number));
  });
  check.attempt("disorder", [&] {
    if (disorder_) clock.disorder = time.samples_reaching(*disorder_);
    if (wrap_ && clock.disorder >= *wrap_ / 2) throw InputError("it must be under half of 'wrap'");
  });
  return clock;
}

}  // namespace sluice
