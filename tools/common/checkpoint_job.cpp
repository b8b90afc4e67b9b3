#include "sluice/tools/common/checkpoint_job.hpp"

#include <fmt/format.h>

#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/common/log.hpp"

namespace sluice {
namespace {

// The same for settings that differ only in layout, comments and where their files lie.
void spell_out(const Value& value, int depth_of_keys, std::string& text) {
  text += fmt::format("{}:{}={}:{}(", value.key.size(), value.key, value.text.size(), value.text);
  for (const Value& item : value.items) {
    if (depth_of_keys != 0 || (item.key != "path" && item.key != "file")) spell_out(item, depth_of_keys - 1, text);
  }
  text += ')';
}

std::string settings_that_matter(const Plan& plan) {
  std::string text = enum_name(plan.run.on_gap);
  for (const char* key : {"source", "stages", "sinks"}) {
    if (const Value* section = plan.document.find(key))
      spell_out(*section, section->kind == Value::Kind::list ? 1 : 0, text);
  }
  return text;
}

void refuse_unless_resumable(const Plan& plan) {
  const auto refuse = [](const std::string& cause) { throw InputError({"--checkpoint"}, cause); };
  const Value* follow = plan.document.find("source")->find("follow");
  if (plan.source_info.live || (follow != nullptr && Reader<bool>::read(*follow)))
    refuse("a live, paced or followed source cannot be read again; --record keeps its frames");
  if (!plan.run.control.empty())
    refuse("it cannot go with --control, since the same command would not repeat a change");
  for (const auto& sink : plan.sinks) {
    if (sink->can_resume()) continue;
    const SinkReport report = sink->report();
    refuse(fmt::format(
        "the {} sink to '{}' cannot take back what follows a checkpoint; give --output FILE, without `append`",
        report.type, report.destination));
  }
}

}  // namespace

CheckpointJob CheckpointJob::of(const Plan& plan) {
  refuse_unless_resumable(plan);
  CheckpointJob job{settings_that_matter(plan), plan.source_info.stream.describe(), {}};
  for (const FileUse& use : plan.files) {
    if (use.written || use.holds_settings) continue;
    try {
      job.files.push_back(fingerprint_of(use.path));
    } catch (const InputError& error) {
      throw InputError({"--checkpoint"}, fmt::format("{}, so it cannot be read again", error.what()));
    }
  }
  return job;
}

void CheckpointJob::refuse_unless_same(const CheckpointJob& saved, const std::filesystem::path& path) const {
  if (pipeline != saved.pipeline) refuse_checkpoint(path, "this checkpoint is from another pipeline");
  if (stream != saved.stream || files != saved.files)
    refuse_checkpoint(path, "this checkpoint is from another input, or a file has changed since");
}

bool must_start_again(const Plan& plan, const std::filesystem::path& path, u64 version) {
  const auto has_more_fields = [&](u32 feeder) { return Pulses::first_field_of(plan.catalog[feeder]).has_value(); };
  const auto misfit = std::ranges::find_if(plan.stages, [&](const PlannedStage& stage) {
    const bool keeps_fields = stage.combiner == nullptr && !stage.is_subset;
    return stage.type == "boxcar" || (keeps_fields && std::ranges::any_of(stage.feeders, has_more_fields));
  });
  if (version > 1 || misfit == plan.stages.end()) return false;
  log_warning(
      fmt::format("'{}' has format version 1, whose {} state no longer fits; the job starts again from its first frame",
                  path.string(), misfit->type));
  return true;
}

SavedCheckpoint open_checkpoint(const std::filesystem::path& path, std::string_view signature, u64 version) {
  const auto refuse = [&](const std::string& cause) { throw InputError({path.string()}, cause); };
  std::error_code unknown;
  if (path == "-" || std::filesystem::is_other(path, unknown) || std::filesystem::is_directory(path, unknown))
    refuse("a checkpoint must be a regular file");
  if (!std::filesystem::exists(path, unknown) || std::filesystem::is_empty(path, unknown)) return {};
  auto file = std::make_unique<InputFile>(path);
  if (const std::string found = file->head(signature.size()); found != signature) {
    if (found == kCheckpointSignature) refuse_checkpoint(path, "this checkpoint is one process's, for `sluice run`");
    if (found == kFarmCheckpointSignature)
      refuse_checkpoint(path, "this checkpoint is a farm's, for `sluice-farm run`");
    refuse("it exists, and is not a checkpoint");
  }
  u64 saved = 0;
  std::ignore = file->read_at(signature.size(), std::as_writable_bytes(std::span(&saved, 1)));
  if (saved > version) refuse(fmt::format("it has format version {}, and this Sluice reads {}", saved, version));
  return {std::move(file), saved};
}

void refuse_checkpoint(const std::filesystem::path& path, const std::string& cause) {
  throw InputError({path.string()}, cause + ". To start afresh, delete it or name another");
}

}  // namespace sluice
