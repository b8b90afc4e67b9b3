#include "sluice/tools/cli/checkpoint_file.hpp"

#include <fmt/format.h>

#include <utility>
#include "sluice/pipeline/archive.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/output_file.hpp"

namespace sluice {
namespace {

constexpr std::string_view kCheckpointSignature = "\x89SLUICK\n";
constexpr u64 kCheckpointVersion = 1;
constexpr std::string_view kAdvice = ". To start afresh, delete it or name another";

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

void CheckpointFile::Job::keep(Archive& state) {
  state(pipeline, stream, files, placement, form, block_frames);
}

CheckpointFile::CheckpointFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code unknown;
  if (path_ == "-" || std::filesystem::is_other(path_, unknown) || std::filesystem::is_directory(path_, unknown))
    refuse("a checkpoint must be a regular file");
  if (std::filesystem::exists(path_, unknown) && !std::filesystem::is_empty(path_, unknown)) read();
}

void CheckpointFile::refuse(const std::string& cause) const {
  throw InputError({path_.string()}, cause);
}

void CheckpointFile::read() {
  const InputFile file(path_);
  if (file.head(kCheckpointSignature.size()) != kCheckpointSignature) refuse("it exists, and is not a checkpoint");
  std::array<u64, 3> opening{};
  const auto& [version, job_bytes, sum] = opening;
  std::ignore = file.read_at(kCheckpointSignature.size(), std::as_writable_bytes(std::span(opening)));
  if (version > kCheckpointVersion)
    refuse(fmt::format("it has format version {}, and this Sluice reads {}", version, kCheckpointVersion));
  state_ = file.text_at(kCheckpointSignature.size() + sizeof opening, file.size());
  const std::string job = state_.substr(0, job_bytes);
  state_.erase(0, job_bytes);
  if (checksum(state_, checksum(job)) != sum) refuse(fmt::format("the checkpoint is damaged{}", kAdvice));
  Archive saved(job);
  saved(job_);
}

void CheckpointFile::constrain(PipelineSpec& spec) {
  for (const auto& path : {path_, draft_path(), lock_path()})
    spec.findings.files.push_back({path, {"--checkpoint"}, /*written=*/true});
  if (state_.empty()) return;
  spec.run.block = job_.block_frames;
  if (spec.run.device == DeviceChoice::automatic)
    spec.run.device = Reader<DeviceChoice>::read(Value::of_text("", enum_name(job_.form), {}));
}

void CheckpointFile::adopt(const Plan& plan) {
  refuse_unless_resumable(plan);
  Job job{settings_that_matter(plan), plan.source_info.stream.describe(), {}, {}, plan.form, plan.block_frames};
  for (const PlannedStage& stage : plan.stages)
    job.placement += fmt::format("{} {};", stage.label, enum_name(stage.form));
  for (const FileUse& use : plan.files) {
    if (use.written || use.holds_settings) continue;
    try {
      job.files.push_back(fingerprint_of(use.path));
    } catch (const InputError& error) {
      throw InputError({"--checkpoint"}, fmt::format("{}, so it cannot be read again", error.what()));
    }
  }
  if (!state_.empty()) {
    if (job.pipeline != job_.pipeline) refuse(fmt::format("this checkpoint is from another pipeline{}", kAdvice));
    if (job.stream != job_.stream || job.files != job_.files)
      refuse(fmt::format("this checkpoint is from another input, or a file has changed since{}", kAdvice));
    if (job.placement != job_.placement) {
      refuse(fmt::format("this checkpoint was made with --device {}, and needs the same devices and fusion{}",
                         enum_name(job_.form), kAdvice));
    }
  }
  job_ = std::move(job);
}

void CheckpointFile::attach(Run& run, Duration period) {
  lock_.emplace(lock_path());
  const OutputFile can_be_written(draft_path());
  run.keep_checkpoints({period, [this](std::string_view state) { save(state); }}, std::exchange(state_, {}));
}

// A kill at any moment leaves the old one or the new.
void CheckpointFile::save(std::string_view state) {
  Archive archive;
  archive(job_);
  const std::string job = archive.take();
  const std::array<u64, 3> opening{kCheckpointVersion, job.size(), checksum(state, checksum(job))};
  OutputFile draft(draft_path());
  draft.begin();
  draft.write(std::string(kCheckpointSignature).append(reinterpret_cast<const char*>(opening.data()), sizeof opening) +
              job);
  draft.write(state);
  draft.sync();
  std::filesystem::rename(draft_path(), path_);
}

}  // namespace sluice
