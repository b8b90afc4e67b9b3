#include "sluice/tools/common/reading.hpp"

#include <future>

#include "sluice/config/overrides.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/run.hpp"
#include "sluice/pipeline/ring.hpp"
#include "sluice/tools/common/stream_tap.hpp"

namespace sluice {
namespace {

StreamTap* tap_in(const Plan& plan) {
  for (const PlannedStage& stage : plan.stages) {
    if (auto* tap = dynamic_cast<StreamTap*>(stage.detector)) return tap;
  }
  return nullptr;
}

void throw_unless_done(Outcome outcome, const std::string& cause) {
  if (outcome == Outcome::bad_input) throw InputError(cause);
  if (outcome != Outcome::done) throw std::runtime_error(cause);
}

FramesRead read_stage_blocks(Plan& plan, const std::function<bool(const Block&)>& use, bool (*is_stopping)(),
                             const Control::Warn& warn) {
  std::atomic<bool> has_enough = false;
  tap_in(plan)->use = [&](const StreamInfo& /*stream*/, const Window& window) {
    if (!use({.samples = window.samples, .first = window.first, .frames = window.frames})) has_enough = true;
  };
  const auto keep_going = [&](const Progress& /*progress*/) {
    return !has_enough && (is_stopping == nullptr || !is_stopping());
  };
  const Report report = run_plan(plan, {.warn = warn, .keep_going = keep_going});
  throw_unless_done(report.outcome, report.cause);
  return {report.frames.processed, report.frames.unsearched()};
}

}  // namespace

Plan plan_reading(const std::vector<std::string>& paths, const std::vector<std::string>& settings,
                  std::vector<FileUse> files, const Value& pipeline, const Control::Warn& warn) {
  Overrides overrides{.inputs = paths, .input_origin = {}};
  overrides.settings.emplace_back("source.renumber=true");
  for (const std::string& setting : settings)
    overrides.settings.push_back(setting.starts_with("source.") ? setting : "source." + setting);
  Value document{.kind = Value::Kind::map};
  for (const char* key : {"plugins", "source"}) {
    if (const Value* section = pipeline.find(key)) document.set(*section);
  }
  Findings findings{.files = std::move(files)};
  apply_overrides(document, overrides, findings.mistakes);
  for (Value& section : document.items) {
    for (Value& key : section.items) key.inherited = key.inherited || key.key == "renumber";  // hits have no such key
  }
  PipelineSpec spec = read_spec(document, std::move(findings));
  spec.sinks.clear();
  return make_plan(std::move(spec), {.warn = warn, .cpu_only = true});
}

Plan plan_reading(PipelineSpec spec, const std::string& stage, const Origin& origin) {
  StageSpec& tap = spec.stages.emplace_back();
  tap.type = "tap";
  tap.component = std::make_unique<StreamTap>();
  tap.typed.map = {.kind = Value::Kind::map, .origin = origin};
  tap.settings = {.name = "(reader)", .input = stage, .device = DeviceChoice::cpu};
  spec.sinks.clear();
  return make_plan(std::move(spec), {.warn = log_warning});
}

const StreamInfo& stream_read_by(const Plan& plan) {
  const StreamTap* tap = tap_in(plan);
  return tap != nullptr ? tap->stream : plan.source_info.stream;
}

FramesRead read_blocks(Plan& plan, const std::function<bool(const Block&)>& use, bool (*is_stopping)(),
                       const Control::Warn& warn) {
  if (tap_in(plan) != nullptr) return read_stage_blocks(plan, use, is_stopping, warn);
  if (plan.source_info.stream.table) throw InputError("this needs frames, and the input is a list of hits");
  const u64 frame_bytes = plan.source_info.stream.frame_bytes();
  const Duration linger = plan.source_info.live ? std::chrono::milliseconds(10) : Duration::max();
  Ring ring(plan.consumer(), plan.slots, plan.slot_bytes());
  Control control(warn);
  SourceCounts counts;
  plan.source->open(plan.consumer());
  const auto source = std::async(std::launch::async, [&] {
    BlockWriter(ring, {frame_bytes, plan.block_frames, linger}, control, counts).run(*plan.source);
  });
  while (!ring.finished()) {
    ring.wait(std::chrono::milliseconds(50));
    if (is_stopping != nullptr && is_stopping()) control.request_stop();
    while (Block* block = ring.take()) {
      try {
        if (!control.aborted() && !use(*block)) control.request_stop();
      } catch (const std::exception&) {
        control.fail_with_current_exception();
      }
      ring.release(*block);
    }
  }
  source.wait();
  throw_unless_done(control.outcome(), control.cause());
  return {counts.offered.get(), counts.missing.get()};
}

}  // namespace sluice
