#include <fmt/format.h>

#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/commands.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/reading.hpp"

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

int info_command(const FileArguments& file) {
  const Plan plan = plan_reading({file.path}, file.settings);
  const StreamInfo& stream = plan.source_info.stream;
  std::vector<std::vector<std::string>> rows{
      {"format", plan.source_info.format},
      {"sample type", (stream.complex ? "complex " : "") + enum_name(stream.type)}};
  if (stream.packing) rows.push_back({"packed in", counted(stream.packing->bits, "bit")});
  if (stream.scaled_row_frames) rows.push_back({"scaled", "in rows of " + counted(*stream.scaled_row_frames, "frame")});
  for (const Axis& axis : stream.axes) rows.push_back({"axis " + axis.name, describe(axis)});
  rows.push_back({"frame size", format_bytes(stream.frame_bytes())});
  if (const auto seconds = stream.frame_seconds(); seconds && stream.frames() != kUnbounded)
    rows.push_back({"duration", fmt::format("{:.9g} s", *seconds * static_cast<double>(stream.frames()))});
  if (stream.start_mjd) rows.push_back({"start_mjd", fmt::format("{:.14f}", *stream.start_mjd)});
  if (stream.scale) rows.push_back({"scale", fmt::format("{} {} a count", stream.scale->factor, stream.scale->unit)});
  for (const auto& [key, value] : stream.metadata) rows.push_back({key, start_of_metadata(value)});
  print_out(format_table(rows, 2));
  return kExitDone;
}

int convert_command(const FileArguments& file, const std::string& output) {
  Plan plan = plan_reading({file.path}, file.settings, {{output, {}, /*written=*/true}});
  NumpySamples samples(plan.source_info.stream);
  const StreamInfo& stream = samples.stream;
  OutputFile npy(output);
  if (stream.frames() == kUnbounded && !npy.can_rewrite())
    throw InputError("a .npy file begins with its length, so one made from a pipe must go to a file");
  npy.begin();
  npy.write(make_npy_header(stream, stream.frames()));
  const auto [frames, missing] = read_blocks(plan, [&](const Block& block) {
    npy.write(samples.of(block.samples, block.frames, block.first, block.scales));
    return true;
  });
  if (missing > 0)
    print_warning(fmt::format("the input has gaps, which the array closes up: {} missing", counted(missing, "frame")));
  if (frames != stream.frames()) npy.rewrite_start(make_npy_header(stream, frames));
  print_note(fmt::format("wrote {} of {} to {}\n", counted(frames, "frame"), stream.describe(), output));
  return kExitDone;
}

}  // namespace sluice
