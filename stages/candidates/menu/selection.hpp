// Applies the cuts of one of a menu's conditions to candidates.
#pragma once

#include <cmath>
#include <utility>

#include "sluice/pipeline/combiner.hpp"
#include "sluice/stages/candidates/menu/conditions.hpp"
#include "sluice/stages/expressions/candidate_variables.hpp"

namespace sluice {

// The candidates that one condition counts.
class Selection {
 public:
  // Throws an InputError.
  Selection(const Condition& typed, const Feed& feed) {
    if (typed.above) add_field(feed, "value", {typed.above, {}}).low_is_strict = true;
    if (typed.below) add_field(feed, "value", {{}, typed.below}).high_is_strict = true;
    if (typed.above && typed.below && field_cuts_[0].range.low >= field_cuts_[1].range.high)
      throw InputError("'below' is not over 'above', so it could never fire");
    for (const auto& entry : typed.fields) add_field(feed, entry.key, entry.value);
    for (const auto& entry : typed.index) add_index(feed.schema, entry.key, entry.value);
    for (const auto& entry : typed.coord) add_coordinate(feed.schema, entry.key, entry.value);
  }

  [[nodiscard]] bool passes(u64 frame, u64 cell, const Number* fields) const {
    const auto field_passes = [&](const FieldCut& cut) {
      const Number& value = fields[cut.field];
      return !cut.described.is_absent(value) && cut.range.has(cut.described.value_of(value));
    };
    const auto axis_passes = [&](const AxisCut& cut) {
      const u64 index = cut.cells_inside == 0 ? frame : cut.first_index + (cell / cut.cells_inside % cut.length);
      return cut.range.has(cut.coordinate ? cut.coordinate->at(index) : static_cast<long double>(index));
    };
    return std::ranges::all_of(field_cuts_, field_passes) && std::ranges::all_of(axis_cuts_, axis_passes);
  }

 private:
  struct Range {
    long double low = -std::numeric_limits<long double>::infinity();
    long double high = std::numeric_limits<long double>::infinity();
    bool low_is_strict = false;
    bool high_is_strict = false;
    bool crosses_seam = false;
    long double period = 0;  // of a coordinate that goes round

    [[nodiscard]] bool has(long double value) const {
      if (period != 0) value -= period * std::floor((value - low) / period);
      const bool over = low_is_strict ? value > low : value >= low;
      const bool under = high_is_strict ? value < high : value <= high;
      return crosses_seam ? over || under : over && under;
    }
  };

  struct FieldCut {
    size_t field;
    Field described;
    Range range;
  };

  struct AxisCut {
    u64 cells_inside;  // 0 for time
    u64 length;
    u64 first_index;
    std::optional<Coordinate> coordinate;
    Range range;
  };

  template <class Convert>
  static Range range_of(const std::string& name, const TypedRange& typed, bool wraps, const Convert& convert) {
    const auto end = [&](const Quantity& quantity) {
      return quantity.unit.empty() ? quantity.number : convert(quantity);
    };
    Range range;
    if (typed.low) range.low = end(*typed.low);
    if (typed.high) range.high = end(*typed.high);
    range.crosses_seam = range.low > range.high;
    if (range.crosses_seam && !wraps)
      throw InputError(
          fmt::format("the range of '{}' ends before it begins, as only one on a wrapping axis may", name));
    return range;
  }

  Range& add_field(const Feed& feed, const std::string& name, const TypedRange& typed) {
    std::vector<std::string> names;
    for (const Field& field : feed.schema.fields) {
      if (!field.is_hidden) names.push_back(field.name);
    }
    if (std::ranges::count(names, name) == 0) throw InputError(unknown_name("field", name, names));
    const size_t field = std::ranges::find(feed.schema.fields, name, &Field::name) - feed.schema.fields.begin();
    if (!feed.schema.fields[field].choices.empty() || feed.schema.fields[field].as_json)
      throw InputError(fmt::format("'{}' is a name, and only a number can be given a range", name));
    if (feed.schema.fields[field].is_item)
      throw InputError(fmt::format("'{}' is a list, and only a number can be given a range", name));
    const Range range = range_of(name, typed, /*wraps=*/false, [&](const Quantity& end) {
      return expressions::in_terms_of_field(feed.schema, field, end);
    });
    return field_cuts_.emplace_back(FieldCut{field, feed.schema.fields[field], range}).range;
  }

  const Axis& add_axis(const Schema& schema, const std::string& name) {
    const size_t place = StreamInfo{.axes = schema.axes}.find_axis(name);
    u64 cells_inside = place == 0 ? 0 : 1;
    for (size_t later = place + 1; later < schema.axes.size(); ++later) cells_inside *= schema.axes[later].length;
    axis_cuts_.push_back({cells_inside, schema.axes[place].length, schema.axes[place].first_index});
    return schema.axes[place];
  }

  void add_index(const Schema& schema, const std::string& name, const TypedRange& typed) {
    const Axis& axis = add_axis(schema, name);
    const Range range = range_of(name, typed, axis.wraps, [](const Quantity& /*end*/) -> long double {
      throw InputError("an index has no unit; put the range under 'coord'");
    });
    axis_cuts_.back().range = range;
    if (&axis == schema.axes.data() || range.crosses_seam) return;
    const u64 last = axis.first_index + axis.length - 1;
    if (std::ceil(std::max<long double>(range.low, axis.first_index)) > std::min<long double>(range.high, last))
      throw InputError(
          fmt::format("'{}' has indices {} to {}, and none is in this range", name, axis.first_index, last));
  }

  void add_coordinate(const Schema& schema, const std::string& name, const TypedRange& typed) {
    const Axis& axis = add_axis(schema, name);
    if (!axis.coordinate)
      throw InputError(fmt::format(
          "axis '{}' has no coordinate; give it a step in the source's 'axes', or put the range under 'index'", name));
    const Coordinate& coordinate = *axis.coordinate;
    Range range = range_of(name, typed, axis.wraps, [&](const Quantity& end) {
      const std::optional<long double> converted = convert_to(end, coordinate.unit);
      if (!converted) throw InputError(fmt::format("cannot convert '{}' to the unit of axis '{}'", end.unit, name));
      return *converted;
    });
    // An end typed as a cell's coordinate takes in that cell, however start + step * index rounds.
    constexpr long double kSlackInSteps = 1e-6L;
    const bool even = coordinate.table.empty();
    const long double slack = even ? kSlackInSteps * std::abs(coordinate.step) : 0;
    range.low -= slack;
    range.high += slack;
    if (axis.wraps && even && typed.low && typed.high) {
      range.period = std::abs(coordinate.step) * static_cast<long double>(axis.length);
      if (std::exchange(range.crosses_seam, false))
        range.high += range.period * std::ceil((range.low - range.high) / range.period);
    }
    axis_cuts_.back().coordinate = coordinate;
    axis_cuts_.back().range = range;
  }

  std::vector<FieldCut> field_cuts_;
  std::vector<AxisCut> axis_cuts_;
};

}  // namespace sluice
