#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/common/reading.hpp"

namespace sluice {
namespace {

std::string describe(const Axis& axis) {
  std::string text = axis.length == kUnbounded ? "length unknown" : std::to_string(axis.length);
  if (axis.wraps) text += ", wraps";
  if (const auto& coordinate = axis.coordinate) {
    text += coordinate->table.empty()
                ? fmt::format(", from {} in steps of {} {}", coordinate->start, coordinate->step, coordinate->unit)
                : fmt::format(", at listed positions from {} to {} {}", coordinate->table.front(),
                              coordinate->table.back(), coordinate->unit);
  }
  return text;
}

std::string start_of_metadata(const std::string& value) {
  constexpr size_t kLongestWhole = 120;
  if (value.size() <= kLongestWhole) return value;
  size_t shown = 80;
  while (shown > 0 && (value[shown] & 0xc0) == 0x80) --shown;  // not within a UTF-8 character
  return fmt::format("{}... ({} bytes in all)", value.substr(0, shown), value.size());
}

}  // namespace

SLUICE_COMMAND(info, "Show a file's format, axes, sample type and metadata") {
  FileOptions file(line);
  line.parse();
  const Plan plan = plan_reading({file.path}, file.settings);
  const StreamInfo& stream = plan.source_info.stream;
  std::vector<std::vector<std::string>> rows{
      {"format", plan.source_info.format},
      {"sample type", stream.table ? "hits" : (stream.complex ? "complex " : "") + enum_name(stream.type)}};
  for (const TableInfo::Column& field : stream.table ? stream.table->columns : std::vector<TableInfo::Column>())
    rows.push_back({"field " + field.name, enum_name(field.type)});
  if (stream.packing) rows.push_back({"packed in", counted(stream.packing->bits, "bit")});
  if (stream.scaled_row_frames) rows.push_back({"scaled", "in rows of " + counted(*stream.scaled_row_frames, "frame")});
  for (const Axis& axis : stream.axes) rows.push_back({"axis " + axis.name, describe(axis)});
  if (!stream.table) rows.push_back({"frame size", format_bytes(stream.frame_bytes())});
  if (const auto seconds = stream.frame_seconds(); seconds && stream.frames() != kUnbounded)
    rows.push_back({"duration", fmt::format("{:.9g} s", *seconds * static_cast<double>(stream.frames()))});
  if (stream.start_mjd) rows.push_back({"start_mjd", fmt::format("{:.14f}", *stream.start_mjd)});
  if (stream.scale) rows.push_back({"scale", fmt::format("{} {} a count", stream.scale->factor, stream.scale->unit)});
  for (const auto& [key, value] : stream.metadata) rows.push_back({key, start_of_metadata(value)});
  print_out(format_table(rows, 2));
}

}  // namespace sluice
