// The file of `--checkpoint`: what job it belongs to, and that job's latest state. Failures are InputErrors.
#pragma once

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/common/checkpoint_job.hpp"
#include "sluice/tools/common/lock_file.hpp"

namespace sluice {

class CheckpointFile {
 public:
  // Reads the file, if it exists.
  explicit CheckpointFile(std::filesystem::path path);

  // Before planning: the state suits only the device and the block that it was made with.
  void constrain(PipelineSpec& spec);
  // Refuses a plan that cannot be resumed, or is not the saved one.
  void adopt(const Plan& plan);
  // Resumes the run, and saves its state in each period. This object must outlive the run.
  void attach(Run& run, Duration period);

 private:
  struct Job {
    CheckpointJob identity;
    std::string placement;
    Form form{};
    u64 block_frames = 0;
    bool fuses_steps = false;

    void keep(Archive& state);
  };

  void read(const InputFile& file);
  void save(std::string_view state);
  [[nodiscard]] std::filesystem::path draft_path() const { return path_.string() + ".part"; }
  [[nodiscard]] std::filesystem::path lock_path() const { return path_.string() + ".lock"; }

  std::filesystem::path path_;
  u64 saved_version_ = 0;
  Job job_;
  std::optional<LockFile> lock_;  // two runs of one job would cut each other's output
  std::string state_;             // empty for a new job
};

}  // namespace sluice
