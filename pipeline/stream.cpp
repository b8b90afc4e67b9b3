#include "sluice/pipeline/stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/text/lists.hpp"

namespace sluice {
namespace {

constexpr long double kLongestLength = 0x1p60L;  // leaves room to add a few to any frame number
constexpr u64 kLargestFrame = u64{1} << 40U;

long double in_steps_of(const Quantity& quantity, double step, const std::string& unit) {
  const std::optional<long double> converted = convert_to(quantity, unit);
  if (!converted) throw InputError(fmt::format("cannot convert '{}' to '{}'", quantity.unit, unit));
  return snap_to_whole(*converted / std::abs(step));
}

}  // namespace

std::optional<Coordinate> Axis::coordinate_in(std::string_view unit) const {
  const auto factor = coordinate && !coordinate->unit.empty() ? convert_to({1, coordinate->unit}, unit) : std::nullopt;
  if (!factor) return std::nullopt;
  Coordinate converted = *coordinate;
  converted.unit = unit;
  const auto convert = [&](double& value) { value = static_cast<double>(value * *factor); };
  convert(converted.start);
  convert(converted.step);
  std::ranges::for_each(converted.table, convert);
  return converted;
}

long double Axis::samples_in(const Quantity& length_typed) const {
  long double samples = length_typed.number;
  if (!length_typed.unit.empty()) {
    if (!coordinate || coordinate->unit.empty() || !coordinate->table.empty()) {
      throw InputError(fmt::format("a length in '{}' needs a step and a unit for axis '{}' in the source's axes",
                                   length_typed.unit, name));
    }
    samples = in_steps_of(length_typed, coordinate->step, coordinate->unit);
  }
  if (samples < 0) throw InputError("a length cannot be negative");
  if (samples > kLongestLength) throw InputError("this length is beyond any stream");
  return samples;
}

u64 Axis::whole_samples_in(const Quantity& length_typed) const {
  const long double samples = samples_in(length_typed);
  if ((length_typed.unit.empty() && samples != std::round(samples)) || std::round(samples) < 1) {
    throw InputError(fmt::format("expected a whole number of samples along '{}', 1 or more, found {:g}", name,
                                 static_cast<double>(samples)));
  }
  return static_cast<u64>(std::round(samples));
}

u64 Axis::samples_reaching(const Quantity& length_typed) const {
  return static_cast<u64>(std::ceil(samples_in(length_typed)));
}

std::optional<double> StreamInfo::frame_seconds() const {
  const std::optional<Coordinate> time = axes[0].coordinate_in("s");
  return time && time->step > 0 ? std::optional(time->step) : std::nullopt;
}

std::optional<double> StreamInfo::time_bandwidth() const {
  constexpr double kLeastPowers = 0.49;  // the square of a real voltage, with a header's rounding
  const std::optional<double> seconds = frame_seconds();
  const std::optional<Coordinate> hertz = axes.size() > 1 ? axes.back().coordinate_in("Hz") : std::nullopt;
  const auto samples = metadata.find("samples");
  if (!seconds || !hertz || complex || (samples != metadata.end() && samples->second == "voltage")) return std::nullopt;
  const double powers = *seconds * std::abs(hertz->table.size() > 1 ? hertz->at(1) - hertz->at(0) : hertz->step);
  return powers >= kLeastPowers && std::isfinite(powers) ? std::optional(powers) : std::nullopt;
}

StreamInfo StreamInfo::of_shape(SampleType type, const std::vector<u64>& frame_shape, u64 frames) {
  if (frame_shape.size() > kMaxFrameAxes) {
    throw InputError(fmt::format("a frame has {} axes; the most is {}", frame_shape.size(), kMaxFrameAxes));
  }
  StreamInfo stream{.type = type};
  stream.axes[0].length = frames;
  for (const u64 length : frame_shape) {
    std::string name = fmt::format("axis{}", stream.axes.size());
    if (frame_shape.size() == 1) name = "channel";
    if (frame_shape.size() == 2) name = stream.axes.size() == 1 ? "row" : "column";
    stream.axes.push_back({.name = std::move(name), .length = length});
  }
  if (stream.cells() == 0)
    throw InputError(fmt::format("a frame of shape [{}] holds no samples", fmt::join(frame_shape, ", ")));
  if (stream.frame_bytes() > kLargestFrame) {
    throw InputError(fmt::format("one frame of shape [{}] would take {}, which is too large",
                                 fmt::join(frame_shape, ", "), format_bytes(stream.frame_bytes())));
  }
  return stream;
}

std::vector<u64> StreamInfo::frame_shape() const {
  std::vector<u64> shape;
  for (size_t axis = 1; axis < axes.size(); ++axis) shape.push_back(axes[axis].length);
  return shape;
}

u64 StreamInfo::cells() const {
  u64 count = 1;
  for (size_t axis = 1; axis < axes.size(); ++axis) count = saturating_mul(count, axes[axis].length);
  return count;
}

bool StreamInfo::has_axis(std::string_view name) const {
  return std::ranges::find(axes, name, &Axis::name) != axes.end();
}

size_t StreamInfo::find_axis(std::string_view name) const {
  if (!has_axis(name)) throw InputError(unknown_name("axis", name, names_of(axes, &Axis::name)));
  return std::ranges::find(axes, name, &Axis::name) - axes.begin();
}

long double StreamInfo::counts_in(const Quantity& level) const {
  if (level.unit.empty()) return level.number;
  if (!scale || scale->unit.empty()) {
    throw InputError(
        fmt::format("a level in '{0}' needs the source's scale, as in scale: {{factor: 0.25, unit: {0}}}. After a "
                    "stage that normalises, give a bare number",
                    level.unit));
  }
  return in_steps_of(level, scale->factor, scale->unit);
}

std::string StreamInfo::describe() const {
  std::string text =
      fmt::format("{}{}{} [time", complex ? "complex " : "", name_of(type),
                  packing ? fmt::format(" in {} bit{}", packing->bits, packing->bits == 1 ? "" : "s") : "");
  if (table) text = "rows [time";
  for (size_t axis = 1; axis < axes.size(); ++axis) text += fmt::format(", {} {}", axes[axis].name, axes[axis].length);
  return text + "]";
}

}  // namespace sluice
