// What the checkpoints of one process and of a farm have in common. Failures are InputErrors.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/stages/io/input_file.hpp"
#include "sluice/tools/common/lock_file.hpp"

namespace sluice {

// The file of `--checkpoint`, and the job that it belongs to.
class JobFile : Immovable {
 protected:
  static constexpr std::string_view kSignature = "\x89SLUICK\n";
  static constexpr std::string_view kFarmSignature = "\x89SLUICF\n";

  // What tells one job from another.
  struct Identity {
    std::string pipeline;
    std::string stream;
    std::vector<std::string> files;

    void keep(Archive& state) { state(pipeline, stream, files); }
  };

  // Opens the file, if it exists. It must start with this signature, and then a version up to this one.
  JobFile(std::filesystem::path path, std::string_view signature, u64 version);

  // Refuses a plan that cannot be resumed, or is not the saved one.
  void identify(const Plan& plan);
  // Whether the file holds state that no longer fits this plan's stages. If so, it logs a warning and forgets the file.
  bool starts_again(const Plan& plan);
  // With advice on starting afresh.
  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError({path_.string()}, cause + ". To start afresh, delete it or name another");
  }
  [[nodiscard]] std::filesystem::path lock_path() const { return path_.string() + ".lock"; }

  std::filesystem::path path_;
  std::unique_ptr<InputFile> saved_;  // null for a new job
  u64 saved_version_ = 0;
  Identity identity_;
  std::optional<LockFile> lock_;  // two runs of one job would cut each other's output
};

}  // namespace sluice
