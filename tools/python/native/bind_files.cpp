#include <fmt/format.h>

#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/recording/description.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"

namespace sluice::python {
namespace {

// As an entry of a source's `axes`.
nb::dict describe_axis(const Axis& axis) {
  nb::dict entry;
  entry["name"] = to_text(axis.name);
  if (axis.wraps) entry["wrap"] = true;
  if (!axis.coordinate) return entry;
  const Coordinate& coordinate = *axis.coordinate;
  if (coordinate.table.empty()) {
    entry["start"] = coordinate.start;
    entry["step"] = coordinate.step;
  } else {
    entry["values"] = coordinate.table;
  }
  if (!coordinate.unit.empty()) entry["unit"] = to_text(coordinate.unit);
  return entry;
}

nb::dict describe_file(const SourceInfo& source) {
  const StreamInfo stream = NumpySamples(source.stream).stream;
  nb::dict file;
  file["format"] = source.format;
  file["dtype"] = stream.complex ? fmt::format("complex{}", 16 * size_of(stream.type)) : enum_name(stream.type);
  file["frames"] = stream.frames() == kUnbounded ? std::nullopt : std::optional(stream.frames());
  file["shape"] = nb::tuple(nb::cast(stream.frame_shape()));
  nb::list axes;
  for (const Axis& axis : stream.axes) axes.append(describe_axis(axis));
  file["axes"] = axes;
  file["scale"] = nb::none();
  if (stream.scale) {
    nb::dict scale;
    scale["factor"] = stream.scale->factor;
    scale["unit"] = to_text(stream.scale->unit);
    file["scale"] = scale;
  }
  file["start_mjd"] = stream.start_mjd ? std::optional(static_cast<double>(*stream.start_mjd)) : std::nullopt;
  nb::dict metadata;
  for (const auto& [key, value] : stream.metadata) metadata[to_text(key)] = to_text(value);
  file["metadata"] = metadata;
  return file;
}

nb::dict info(const std::vector<std::string>& paths, const std::vector<std::string>& settings) {
  SourceInfo source;
  run_interruptibly([&](const auto& /*interrupted*/) { source = plan_reading(paths, settings).source_info; });
  return describe_file(source);
}

struct DescribedFrames {
  std::vector<std::uint8_t> bytes;
  StreamInfo stream;
};

// The frames numbered from `start` up to `stop`.
DescribedFrames read_frames(Plan& plan, u64 start, u64 stop, const std::atomic<bool>& interrupted) {
  NumpySamples samples(plan.source_info.stream);
  const u64 frame_bytes = samples.stream.frame_bytes();
  std::vector<std::uint8_t> bytes;
  Excerpt excerpt;
  if (const u64 end = std::min(stop, samples.stream.frames()); end != kUnbounded && end > start)
    bytes.reserve(saturating_mul(end - start, frame_bytes));
  const FramesRead read = read_blocks(plan, [&](const Block& block) {
    const u64 from = std::max(block.first, start);
    const u64 to = std::min(block.first + block.frames, stop);
    if (from < to) {
      excerpt.add({block.restarts, from}, to - from);
      const std::string_view wanted = samples.of(block.samples, block.frames, block.first, block.scales)
                                          .substr((from - block.first) * frame_bytes, (to - from) * frame_bytes);
      bytes.insert(bytes.end(), wanted.begin(), wanted.end());
    }
    return to < stop && !interrupted;
  });
  warn_of_closed_gaps(read);
  return {std::move(bytes), excerpt.describe(samples.stream)};
}

nb::tuple read(const std::vector<std::string>& paths, const std::vector<std::string>& settings, u64 start,
               std::optional<u64> stop) {
  SourceInfo source;
  DescribedFrames excerpt;
  run_interruptibly([&](const std::atomic<bool>& interrupted) {
    Plan plan = plan_reading(paths, settings);
    source = plan.source_info;
    excerpt = read_frames(plan, start, stop.value_or(kUnbounded), interrupted);
  });
  const recording::Description description{.stream = excerpt.stream, .pipeline = "{}"};
  return nb::make_tuple(to_numpy(std::move(excerpt.bytes)), describe_file(source), to_text(description.to_json()));
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("info", info);
  module.def("read", read, nb::arg("paths"), nb::arg("settings"), nb::arg("start"), nb::arg("stop").none());
}

}  // namespace sluice::python
