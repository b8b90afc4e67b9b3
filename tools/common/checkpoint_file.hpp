// The file of `--checkpoint`: what job it belongs to, and that job's latest state. Failures are InputErrors.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/common/checkpoint_job.hpp"

namespace sluice {

class CheckpointFile : JobFile {
 public:
  // Reads the file, if it exists.
  explicit CheckpointFile(std::filesystem::path path) : JobFile(std::move(path), kSignature, kVersion) {
    if (!saved_) return;
    Opening opening{};
    const auto& [version, job_bytes, sum] = opening;
    std::ignore = saved_->read_at(kSignature.size(), std::as_writable_bytes(std::span(opening)));
    state_ = saved_->text_at(kSignature.size() + sizeof opening, saved_->size());
    const std::string job = state_.substr(0, job_bytes);
    state_.erase(0, job_bytes);
    if (checksum(state_, checksum(job)) != sum) refuse("the checkpoint is damaged");
    Archive archive(job);
    keep_job(archive);
    if (static_cast<size_t>(form_) >= enum_names(Form{}).size() || block_frames_ == 0)
      refuse("the checkpoint is damaged");
  }

  // Before planning: the state suits only the device and the block that it was made with.
  void constrain(PipelineSpec& spec) {
    for (const auto& path : {path_, draft_path(), lock_path()})
      spec.findings.files.push_back({path, {"--checkpoint"}, /*written=*/true});
    if (state_.empty()) return;
    spec.run.block = block_frames_;
    spec.run.fuses_steps = fuses_steps_;
    if (spec.run.device == DeviceChoice::automatic)
      spec.run.device = Reader<DeviceChoice>::read(Value::of_text("", enum_name(form_), {}));
  }

  // Refuses a plan that cannot be resumed, or is not the saved one.
  void adopt(const Plan& plan) {
    identify(plan);
    if (starts_again(plan)) state_.clear();
    std::string placement;
    for (const PlannedStage& stage : plan.stages)
      placement += fmt::format("{} {};", stage.label, enum_name(stage.form));
    if (saved_ && placement != placement_)
      refuse(fmt::format("this checkpoint was made with --device {}, and needs the same devices and fusion",
                         enum_name(form_)));
    saved_.reset();
    std::tie(placement_, form_, block_frames_, fuses_steps_) =
        std::tie(placement, plan.form, plan.block_frames, plan.run.fuses_steps);
  }

  // Resumes the run, and saves its state in each period. This object must outlive the run.
  void attach(Run& run, Duration period) {
    lock_.emplace(lock_path());
    const ResultFile can_be_written(draft_path(), {{"a checkpoint", kSignature}, run.plan().run.overwrite});
    run.keep_checkpoints({period, [this](std::string_view state) { save(state); }}, std::exchange(state_, {}));
  }

 private:
  static constexpr u64 kVersion = 2;
  using Opening = std::array<u64, 3>;  // the version, the length of the job, and the checksum

  void keep_job(Archive& state) {
    state(identity_, placement_, form_, block_frames_);
    state.keep_added(fuses_steps_);
  }

  // A kill at any moment leaves either the old checkpoint or the new one.
  void save(std::string_view state) {
    Archive archive;
    keep_job(archive);
    const std::string job = archive.take();
    const Opening opening{kVersion, job.size(), checksum(state, checksum(job))};
    OutputFile draft(draft_path());
    draft.begin();
    draft.write(std::string(kSignature).append(reinterpret_cast<const char*>(opening.data()), sizeof opening) + job);
    draft.write(state);
    draft.sync();
    draft.close();
    std::filesystem::rename(draft_path(), path_);
  }

  [[nodiscard]] std::filesystem::path draft_path() const { return path_.string() + ".part"; }

  std::string placement_;
  Form form_{};
  u64 block_frames_ = 0;
  bool fuses_steps_ = false;
  std::string state_;  // empty for a new job
};

}  // namespace sluice
