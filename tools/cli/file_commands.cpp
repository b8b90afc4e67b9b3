// `info` and `convert` go through the file source, so they show exactly what a pipeline would get.
#include <fmt/format.h>

#include <future>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/runtime/ring.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/commands.hpp"
#include "sluice/tools/cli/console.hpp"

namespace sluice {
namespace {

Plan plan_reading(const FileArguments& file, const std::optional<std::string>& output) {
  Overrides overrides{.inputs = {file.path}, .input_origin = {}};
  for (const std::string& setting : file.settings)
    overrides.settings.push_back(setting.starts_with("source.") ? setting : "source." + setting);
  Value document{.kind = Value::Kind::map};
  Findings findings;
  apply_overrides(document, overrides, findings.mistakes);
  if (output) findings.files.push_back({*output, {}, /*written=*/true});
  PipelineSpec spec = read_spec(document, std::move(findings));
  spec.sinks.clear();
  return make_plan(std::move(spec), {.warn = print_warning, .cpu_only = true});
}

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

// Returns the number of frames.
u64 copy_samples(Plan& plan, NumpySamples& samples, OutputFile& output) {
  const u64 frame_bytes = plan.source_info.stream.frame_bytes();
  Ring ring(plan.consumer(), plan.slots, plan.slot_bytes());
  Control control(print_warning);
  SourceCounts counts;
  const auto source = std::async(std::launch::async, [&] {
    BlockWriter(ring, {frame_bytes, plan.block_frames, Duration::max()}, control, counts).run(*plan.source);
  });
  while (!ring.finished()) {
    ring.wait(std::chrono::seconds(1));
    while (Block* block = ring.take()) {
      try {
        if (!control.aborted()) output.write(samples.of(block->samples, block->frames, block->first, block->scales));
      } catch (const std::exception&) {
        control.fail_with_current_exception();
      }
      ring.release(*block);
    }
  }
  source.wait();
  if (control.outcome() == Outcome::bad_input) throw InputError(control.cause());
  if (control.outcome() != Outcome::done) throw std::runtime_error(control.cause());
  if (counts.missing.get() > 0)
    print_warning(fmt::format("the input has gaps, which the array closes up: {} missing",
                              counted(counts.missing.get(), "frame")));
  return counts.offered.get();
}

}  // namespace

int info_command(const FileArguments& file) {
  const Plan plan = plan_reading(file, std::nullopt);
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
  for (const auto& [key, value] : stream.metadata) rows.push_back({key, value});
  print_out(format_table(rows, 2));
  return kExitDone;
}

int convert_command(const FileArguments& file, const std::string& output) {
  Plan plan = plan_reading(file, output);
  NumpySamples samples(plan.source_info.stream);
  const StreamInfo& stream = samples.stream;
  OutputFile npy(output);
  if (stream.frames() == kUnbounded && !npy.can_rewrite())
    throw InputError("a .npy file begins with its length, so one made from a pipe must go to a file");
  plan.source->open(plan.consumer());
  npy.begin();
  npy.write(make_npy_header(stream, stream.frames()));
  const u64 frames = copy_samples(plan, samples, npy);
  if (frames != stream.frames()) npy.rewrite_start(make_npy_header(stream, frames));
  print_note(fmt::format("wrote {} of {} to {}\n", counted(frames, "frame"), stream.describe(), output));
  return kExitDone;
}

}  // namespace sluice
