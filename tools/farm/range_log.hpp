// A farm's file of `--checkpoint`: the answer for every finished range. A resumed job joins them all again, so it may
// have other ranks, devices and blocks. Failures are InputErrors, until it is begun.
#pragma once

#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/common/checkpoint_job.hpp"
#include "sluice/tools/common/lock_file.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

class RangeLog : Immovable {
 public:
  struct Entry {
    RangeSummary summary;
    u64 offset;
    u64 bytes;
  };

  // Reads the file, if it exists.
  RangeLog(std::filesystem::path path, Duration period);

  void claim_files(Findings& findings) const;
  // Refuses a plan that cannot be resumed, or is not the saved one. Ranges of one `kind` can be joined.
  void adopt(const Plan& plan, const std::string& kind);
  // Starts to write, once nothing can refuse the run any more.
  void begin();

  // The ranges that earlier runs finished.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::string read(const Entry& entry) const { return earlier_.file->text_at(entry.offset, entry.bytes); }

  void add(std::string_view answer);
  void sync();

 private:
  [[nodiscard]] std::optional<std::string> record_at(u64 offset) const;
  [[nodiscard]] std::filesystem::path lock_path() const { return path_.string() + ".lock"; }

  std::filesystem::path path_;
  Duration period_;
  CheckpointJob job_;
  std::string kind_;
  SavedCheckpoint earlier_;
  std::vector<Entry> entries_;
  u64 sound_bytes_ = 0;
  std::optional<LockFile> lock_;
  std::optional<OutputFile> file_;
  Clock::time_point synced_at_;
};

}  // namespace sluice::farm
