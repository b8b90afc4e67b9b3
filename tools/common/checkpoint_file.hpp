// The file of `--checkpoint`: what job it belongs to, and that job's latest state. Failures are InputErrors.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/common/checkpoint_job.hpp"
#include "sluice/tools/common/lock_file.hpp"

namespace sluice {

inline constexpr u64 kCheckpointVersion = 2;

class CheckpointFile {
 public:
  // Reads the file, if it exists.
  explicit CheckpointFile(std::filesystem::path path) : path_(std::move(path)) {
    const auto [file, version] = open_checkpoint(path_, kCheckpointSignature, kCheckpointVersion);
    saved_version_ = version;
    if (file) read(*file);
  }

  // Before planning: the state suits only the device and the block that it was made with.
  void constrain(PipelineSpec& spec) {
    for (const auto& path : {path_, draft_path(), lock_path()})
      spec.findings.files.push_back({path, {"--checkpoint"}, /*written=*/true});
    if (state_.empty()) return;
    spec.run.block = job_.block_frames;
    spec.run.fuses_steps = job_.fuses_steps;
    if (spec.run.device == DeviceChoice::automatic)
      spec.run.device = Reader<DeviceChoice>::read(Value::of_text("", enum_name(job_.form), {}));
  }

  // Refuses a plan that cannot be resumed, or is not the saved one.
  void adopt(const Plan& plan) {
    Job job{CheckpointJob::of(plan), {}, plan.form, plan.block_frames, plan.run.fuses_steps};
    for (const PlannedStage& stage : plan.stages)
      job.placement += fmt::format("{} {};", stage.label, enum_name(stage.form));
    if (!state_.empty()) {
      job.identity.refuse_unless_same(job_.identity, path_);
      if (must_start_again(plan, path_, saved_version_)) {
        state_.clear();
      } else if (job.placement != job_.placement) {
        refuse_checkpoint(
            path_, fmt::format("this checkpoint was made with --device {}, and needs the same devices and fusion",
                               enum_name(job_.form)));
      }
    }
    job_ = std::move(job);
  }

  // Resumes the run, and saves its state in each period. This object must outlive the run.
  void attach(Run& run, Duration period) {
    lock_.emplace(lock_path());
    const ResultFile can_be_written(draft_path(), {{"a checkpoint", kCheckpointSignature}, run.plan().run.overwrite});
    run.keep_checkpoints({period, [this](std::string_view state) { save(state); }}, std::exchange(state_, {}));
  }

 private:
  struct Job {
    CheckpointJob identity;
    std::string placement;
    Form form{};
    u64 block_frames = 0;
    bool fuses_steps = false;

    void keep(Archive& state) {
      state(identity, placement, form, block_frames);
      state.keep_added(fuses_steps);
    }
  };

  void read(const InputFile& file) {
    std::array<u64, 3> opening{};
    const auto& [version, job_bytes, sum] = opening;
    std::ignore = file.read_at(kCheckpointSignature.size(), std::as_writable_bytes(std::span(opening)));
    state_ = file.text_at(kCheckpointSignature.size() + sizeof opening, file.size());
    const std::string job = state_.substr(0, job_bytes);
    state_.erase(0, job_bytes);
    if (checksum(state_, checksum(job)) != sum) refuse_checkpoint(path_, "the checkpoint is damaged");
    Archive saved(job);
    saved(job_);
    if (static_cast<size_t>(job_.form) >= enum_names(Form{}).size() || job_.block_frames == 0)
      refuse_checkpoint(path_, "the checkpoint is damaged");
  }

  // A kill at any moment leaves either the old checkpoint or the new one.
  void save(std::string_view state) {
    Archive archive;
    archive(job_);
    const std::string job = archive.take();
    const std::array<u64, 3> opening{kCheckpointVersion, job.size(), checksum(state, checksum(job))};
    OutputFile draft(draft_path());
    draft.begin();
    draft.write(
        std::string(kCheckpointSignature).append(reinterpret_cast<const char*>(opening.data()), sizeof opening) + job);
    draft.write(state);
    draft.sync();
    draft.close();
    std::filesystem::rename(draft_path(), path_);
  }

  [[nodiscard]] std::filesystem::path draft_path() const { return path_.string() + ".part"; }
  [[nodiscard]] std::filesystem::path lock_path() const { return path_.string() + ".lock"; }

  std::filesystem::path path_;
  u64 saved_version_ = 0;
  Job job_;
  std::optional<LockFile> lock_;  // two runs of one job would cut each other's output
  std::string state_;             // empty for a new job
};

}  // namespace sluice
