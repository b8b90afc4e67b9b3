#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/recording/description.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/documents.hpp"

namespace sluice::python {
namespace {

nb::object to_json(const StreamInfo& stream) {
  return to_text(recording::Description{.stream = stream, .pipeline = "{}"}.to_json());
}

nb::tuple info(const std::vector<std::string>& paths, const std::vector<std::string>& settings) {
  const SourceInfo source =
      run_interruptibly([&](const auto& /*interrupted*/) { return plan_reading(paths, settings).source_info; });
  return nb::make_tuple(source.format, to_json(NumpySamples(source.stream).stream));
}

// The bytes of the frames numbered from `start` up to `stop`, and their description.
auto read_frames(Plan plan, u64 start, u64 stop, const std::atomic<bool>& interrupted) {
  NumpySamples samples(stream_read_by(plan));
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
  return std::pair(std::move(bytes), excerpt.describe(samples.stream));
}

nb::tuple read_planned(const std::function<Plan()>& plan, u64 start, std::optional<u64> stop) {
  auto [bytes, stream] = run_interruptibly([&](const std::atomic<bool>& interrupted) {
    return read_frames(plan(), start, stop.value_or(kUnbounded), interrupted);
  });
  return nb::make_tuple(to_numpy(std::move(bytes)), to_json(stream));
}

nb::tuple read(const std::vector<std::string>& paths, const std::vector<std::string>& settings, u64 start,
               std::optional<u64> stop) {
  return read_planned([&] { return plan_reading(paths, settings); }, start, stop);
}

nb::tuple read_stream(const Request& request, const std::string& stage, u64 start, std::optional<u64> stop) {
  return read_planned([&] { return plan_reading(request.spec(), stage, {"stage"}); }, start, stop);
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("info", info);
  module.def("read", read, nb::arg("paths"), nb::arg("settings"), nb::arg("start"), nb::arg("stop").none());
  module.def("read_stream", read_stream, nb::arg("request"), nb::arg("stage"), nb::arg("start"),
             nb::arg("stop").none());
}

}  // namespace sluice::python
