#include "sluice/stages/sources/stream_labels.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

struct ScaleRecord : Scale {
  void declare(Parameters& parameters) {
    parameters.add("factor", factor, "It says what one count is worth.").required();
    parameters.add("unit", unit, "It names the factor's unit.").required();
  }
};

void label_axis(Axis& axis, const AxisLabel& label, bool is_time) {
  if (is_time && label.name != "time")
    throw InputError(label.origin, fmt::format("the first axis is always 'time', not '{}'", label.name));
  if (is_time && (label.wrap || !label.values.empty()))
    throw InputError(label.origin, "time is endless: it takes neither 'wrap' nor 'values'");
  if (!label.values.empty() && label.values.size() != axis.length) {
    throw InputError(label.origin, fmt::format("axis '{}' has {} positions, and {} values are listed", label.name,
                                               axis.length, label.values.size()));
  }
  axis.name = label.name;
  axis.wraps = label.wrap;
  if (!label.has_coordinate()) return;
  // What the label leaves out stays as the file has it.
  Coordinate coordinate =
      (label.unit.empty() ? axis.coordinate : axis.coordinate_in(label.unit)).value_or(Coordinate{.unit = label.unit});
  if (label.start || label.step || !label.values.empty()) coordinate.table = label.values;
  coordinate.start = label.start.value_or(coordinate.start);
  coordinate.step = label.step.value_or(coordinate.step);
  axis.coordinate = std::move(coordinate);
}

bool has_coordinates(const StreamInfo& stream) {
  return std::ranges::any_of(stream.axes, [](const Axis& axis) { return axis.coordinate.has_value(); });
}

bool is_time_or_frequency(const AxisLabel& label) {
  const Quantity one{1, label.unit};
  return label.name == "time" || label.name == "sample" || label.name == "freq" ||
         (!label.unit.empty() && (convert_to(one, "s") || convert_to(one, "Hz")));
}

// Whether the data says nothing of its own axes, and has the frames of the simulation that this key comes from.
bool is_like_simulation(const StreamInfo& data, std::string_view key, const Checker& check) {
  return !has_coordinates(data) && check.simulated_shape(key) == fmt::format("{}", fmt::join(data.frame_shape(), ", "));
}

}  // namespace

void AxisLabel::declare(Parameters& parameters) {
  parameters.add("name", name, "Stages refer to the axis by it.").required();
  parameters.add("wrap", wrap, "Whether the axis is a circle.");
  parameters.add("start", start, "The coordinate at index 0.");
  parameters.add("step", step, "The coordinate's change for each index.");
  parameters.add("unit", unit, "The coordinate's unit.");
  parameters.add("values", values, "In place of `start` and `step`: the coordinate at each index.");
}

AxisLabel Reader<AxisLabel>::read(const Value& value) {
  AxisLabel label = value.kind == Value::Kind::map ? read_record<AxisLabel>(value)
                                                   : AxisLabel{.name = Reader<std::string>::read(value)};
  if (label.step == 0.0) throw InputError(value.origin, "an axis's step cannot be 0");
  if (!label.values.empty() && (label.start || label.step))
    throw InputError(value.origin, "give 'values', or 'start' and 'step', not both");
  label.origin = value.origin;
  return label;
}

Scale Reader<Scale>::read(const Value& value) {
  const auto record = read_record<ScaleRecord>(value);
  if (record.factor <= 0) throw InputError(value.origin, "the factor must be over 0");
  return {record.factor, record.unit};
}

void StreamLabels::declare(Parameters& parameters) {
  parameters.add("axes", axes_,
                 "Each axis, `time` first: a name, or a map of `name`, `wrap`, `start`, `step`, `unit` and `values`.");
  parameters.add("scale", scale_, "What one count is worth, so that levels can be typed in its unit.");
  parameters.add("start_mjd", start_mjd_,
                 "The Modified Julian Date of time 0. Candidates then have an `mjd`, if time has a step and a unit.");
}

void StreamLabels::make_room_for_stack(const StreamInfo& stream) {
  if (axes_.size() + 1 != stream.axes.size() || axes_.empty()) return;
  const std::string& added = stream.axes[1].name;
  for (size_t index = 1; index < axes_.size(); ++index) {
    if (axes_[index].name == added) axes_[index].name = "sub" + added;
  }
  axes_.insert(axes_.begin() + 1, AxisLabel{.name = added});
}

void StreamLabels::keep_what_suits(const StreamInfo& data, const std::optional<std::vector<u64>>& replaced_shape,
                                   Checker& check) {
  if (check.simulated_shape("axes")) {
    drop_simulated_coordinates(data, check);
  } else if (replaced_shape && check.inherited("axes") && check.inherited("shape") && !has_coordinates(data)) {
    drop_coordinates_of_other_lengths(data, *replaced_shape, check);
  }
  if (!scale_ || !check.simulated_shape("scale")) return;
  if (!data.scale) {
    check.warn("scale", is_like_simulation(data, "scale", check)
                            ? fmt::format("a count is taken to be {} {}, as in the simulation, whose frames have the "
                                          "same shape. If it is not, set 'source.scale'",
                                          scale_->factor, scale_->unit)
                            : "the simulation's scale is not used for other frames; 'source.scale' gives the data one");
  }
  if (data.scale || !is_like_simulation(data, "scale", check)) scale_.reset();
}

// The shape of a frame may well tell a detector, and so its geometry. It never tells how an instrument was set.
void StreamLabels::drop_simulated_coordinates(const StreamInfo& data, Checker& check) {
  const bool keeps_geometry = is_like_simulation(data, "axes", check);
  std::vector<std::string> kept;
  std::vector<std::string> dropped;
  for (AxisLabel& label : axes_) {
    if (!label.has_coordinate()) continue;
    const bool keeps = keeps_geometry && !is_time_or_frequency(label);
    (keeps ? kept : dropped).push_back("'" + label.name + "'");
    if (!keeps) label.drop_coordinate();
  }
  if (has_coordinates(data) || axes_.size() != data.axes.size()) return;
  // Under another name, the samples of a record would be searched as channels.
  if (data.axes.back().name == "sample") axes_.back().name = "sample";
  if (!kept.empty()) {
    check.warn("axes", fmt::format("the coordinates of {} are taken from the simulation, whose frames have the same "
                                   "shape. If they are not the data's, set 'source.axes'",
                                   fmt::join(kept, " and ")));
  }
  if (!dropped.empty()) {
    check.warn("axes", fmt::format("the data has no coordinates for {}, and the simulation's are not used; "
                                   "'source.axes' gives it some",
                                   fmt::join(dropped, " and ")));
  }
}

// A step alone holds for any length, as a digitizer's does for any record.
void StreamLabels::drop_coordinates_of_other_lengths(const StreamInfo& data, const std::vector<u64>& shape,
                                                     Checker& check) {
  if (axes_.size() != shape.size() + 1 || axes_.size() != data.axes.size()) return;
  for (size_t index = 1; index < axes_.size(); ++index) {
    AxisLabel& label = axes_[index];
    if (data.axes[index].length == shape[index - 1] || (!label.start && label.values.empty())) continue;
    check.warn("axes", fmt::format("axis '{}' was described for {} positions, and the data has {}, so those "
                                   "coordinates are not used; 'source.axes' gives it some",
                                   label.name, shape[index - 1], data.axes[index].length));
    label.drop_coordinate();
  }
}

bool StreamLabels::apply(StreamInfo& stream, Checker& check) const {
  if (scale_) stream.scale = scale_;
  if (start_mjd_) stream.start_mjd = start_mjd_;
  return !check.faulty("axes") && !check.faulty("scale") && (!check.given("axes") || apply_axes(stream, check));
}

bool StreamLabels::apply_axes(StreamInfo& stream, Checker& check) const {
  // Axes that were meant for another source may only add to what a file says of itself.
  if (check.inherited("axes") && has_coordinates(stream)) {
    for (Axis& axis : stream.axes) {
      const auto label = std::ranges::find(axes_, axis.name, &AxisLabel::name);
      if (label != axes_.end() && !axis.coordinate)
        check.attempt("axes", [&] { label_axis(axis, *label, &axis == stream.axes.data()); });
    }
    return !check.faulty("axes");
  }
  if (axes_.size() != stream.axes.size()) {
    const std::string cause =
        fmt::format("{} axes are named, and the data has {}: {}", axes_.size(), stream.axes.size(), stream.describe());
    check.inherited("axes") ? check.warn("axes", cause + "; the names are not used") : check.refuse("axes", cause);
    return check.inherited("axes");
  }
  for (size_t index = 0; index < axes_.size(); ++index) {
    const AxisLabel& label = axes_[index];
    check.attempt("axes", [&] {
      if (&*std::ranges::find(axes_, label.name, &AxisLabel::name) != &label) {
        throw InputError(label.origin, fmt::format("two axes are named '{}'", label.name));
      }
      label_axis(stream.axes[index], label, index == 0);
    });
  }
  return !check.faulty("axes");
}

}  // namespace sluice
