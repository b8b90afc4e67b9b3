#include "sluice/tools/common/checkpoint_job.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/planning/document.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/common/log.hpp"

namespace sluice {
namespace {

// The same for settings that differ only in layout, comments and where their files lie.
std::string settings_that_matter(const Plan& plan) {
  Value document = plan.document;
  std::string text = enum_name(plan.run.on_gap);
  for (const char* key : {"source", "stages", "sinks"}) {
    erase_keys(document, key, [](const Value& member) { return member.key == "path" || member.key == "file"; });
    if (const Value* section = document.find(key)) text += section->spelling();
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

JobFile::JobFile(std::filesystem::path path, std::string_view signature, u64 version) : path_(std::move(path)) {
  const Origin origin{path_.string()};
  std::error_code unknown;
  if (path_ == "-" || std::filesystem::is_other(path_, unknown) || std::filesystem::is_directory(path_, unknown))
    throw InputError(origin, "a checkpoint must be a regular file");
  if (!std::filesystem::exists(path_, unknown) || std::filesystem::is_empty(path_, unknown)) return;
  saved_ = std::make_unique<InputFile>(path_);
  if (const std::string found = saved_->head(signature.size()); found != signature) {
    if (found == kSignature) refuse("this checkpoint is one process's, for `sluice run`");
    if (found == kFarmSignature) refuse("this checkpoint is a farm's, for `sluice-farm run`");
    throw InputError(origin, "it exists, and is not a checkpoint");
  }
  std::ignore = saved_->read_at(signature.size(), std::as_writable_bytes(std::span(&saved_version_, 1)));
  if (saved_version_ > version)
    throw InputError(origin,
                     fmt::format("it has format version {}, and this Sluice reads {}", saved_version_, version));
}

void JobFile::identify(const Plan& plan) {
  refuse_unless_resumable(plan);
  const Identity earlier = std::exchange(identity_, {settings_that_matter(plan), plan.source_info.stream.describe()});
  try {
    for (const FileUse& use : plan.files) {
      if (!use.written && !use.holds_settings) identity_.files.push_back(fingerprint_of(use.path));
    }
  } catch (const InputError& error) {
    throw InputError({"--checkpoint"}, fmt::format("{}, so it cannot be read again", error.what()));
  }
  if (saved_ && identity_.pipeline != earlier.pipeline) refuse("this checkpoint is from another pipeline");
  if (saved_ && (identity_.stream != earlier.stream || identity_.files != earlier.files))
    refuse("this checkpoint is from another input, or a file has changed since");
}

bool JobFile::starts_again(const Plan& plan) {
  const auto has_more_fields = [&](u32 feeder) { return Pulses::first_field_of(plan.catalog[feeder]).has_value(); };
  const auto misfit = std::ranges::find_if(plan.stages, [&](const PlannedStage& stage) {
    const bool keeps_fields = stage.combiner == nullptr && !stage.is_subset;
    return stage.type == "boxcar" || (keeps_fields && std::ranges::any_of(stage.feeders, has_more_fields));
  });
  if (!saved_ || saved_version_ > 1 || misfit == plan.stages.end()) return false;
  log_warning(
      fmt::format("'{}' has format version 1, whose {} state no longer fits; the job starts again from its first frame",
                  path_.string(), misfit->type));
  saved_.reset();
  return true;
}

}  // namespace sluice
