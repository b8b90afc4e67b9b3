// What the checkpoints of one process and of a farm have in common. Failures are InputErrors.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice {

inline constexpr std::string_view kCheckpointSignature = "\x89SLUICK\n";
inline constexpr std::string_view kFarmCheckpointSignature = "\x89SLUICF\n";

// What tells one job from another.
struct CheckpointJob {
  std::string pipeline;
  std::string stream;
  std::vector<std::string> files;

  // Refuses a plan that cannot be resumed.
  static CheckpointJob of(const Plan& plan);
  void refuse_unless_same(const CheckpointJob& saved, const std::filesystem::path& path) const;
  void keep(Archive& state) { state(pipeline, stream, files); }
};

struct SavedCheckpoint {
  std::unique_ptr<InputFile> file;  // null if there is none yet
  u64 version = 0;
};

// Refuses a file unless it starts with this signature, and then a version up to this one.
SavedCheckpoint open_checkpoint(const std::filesystem::path& path, std::string_view signature, u64 version);

// Whether a checkpoint of this plan's job, in that version, holds state that no longer fits. If so, it logs a warning.
bool must_start_again(const Plan& plan, const std::filesystem::path& path, u64 version);

// With advice on starting afresh.
[[noreturn]] void refuse_checkpoint(const std::filesystem::path& path, const std::string& cause);

}  // namespace sluice
