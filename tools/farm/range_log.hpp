// A farm's file of `--checkpoint`: the answer for every finished range. A resumed job joins them all again, so it may
// have other ranks, devices and blocks. Failures are InputErrors, until it is begun.
#pragma once

#include "sluice/stages/io/checksum.hpp"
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
  RangeLog(std::filesystem::path path, Duration period) : path_(std::move(path)), period_(period) {
    earlier_ = open_checkpoint(path_, kFarmCheckpointSignature, kLogVersion);
    if (!earlier_.file) return;
    u64 offset = kFarmCheckpointSignature.size() + sizeof kLogVersion;
    const std::optional<std::string> job = record_at(offset);
    if (!job) refuse_checkpoint(path_, "the checkpoint is damaged");
    std::tie(job_, kind_) = unpack<std::pair<CheckpointJob, std::string>>(*job);
    offset += sizeof(RecordHead) + job->size();
    // A kill may have cut the last one short. Whatever is not sound is simply done again.
    while (const std::optional<std::string> answer = record_at(offset)) {
      entries_.push_back({unpack<RangeSummary>(*answer), offset + sizeof(RecordHead), answer->size()});
      offset += sizeof(RecordHead) + answer->size();
    }
    sound_bytes_ = offset;
  }

  void claim_files(Findings& findings) const {
    for (const auto& path : {path_, lock_path()}) findings.files.push_back({path, {"--checkpoint"}, /*written=*/true});
  }

  // Refuses a plan that cannot be resumed, or is not the saved one. Ranges of one `kind` can be joined.
  void adopt(const Plan& plan, const std::string& kind) {
    const CheckpointJob job = CheckpointJob::of(plan);
    if (earlier_.file) {
      job.refuse_unless_same(job_, path_);
      if (kind != kind_)
        refuse_checkpoint(path_,
                          fmt::format("its ranges were searched on {}, and results depend on the device", kind_));
    }
    job_ = job;
    kind_ = kind;
    lock_.emplace(lock_path());
    std::error_code absent;
    if (const u64 bytes = std::filesystem::file_size(path_, absent);
        !absent && bytes != (earlier_.file ? earlier_.file->size() : 0))
      throw InputError({path_.string()}, "another process was still running this job; try again");
    file_.emplace(path_);
    if (!earlier_.file || !must_start_again(plan, path_, earlier_.version)) return;
    earlier_ = {};
    entries_.clear();
    sound_bytes_ = 0;
  }

  // Starts to write, once nothing can refuse the run any more.
  void begin() {
    file_->cut_to(sound_bytes_);
    if (earlier_.file) return;
    const std::string record = pack(std::pair(job_, kind_));
    // In one write, so that a kill leaves all of it or none.
    file_->write(fmt::format("{}{}{}{}", kFarmCheckpointSignature, as_text(kLogVersion),
                             as_text(RecordHead{record.size(), checksum(record)}), record));
    sync();
  }

  // The ranges that earlier runs finished.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] std::string read(const Entry& entry) const { return earlier_.file->text_at(entry.offset, entry.bytes); }

  void add(std::string_view answer) {
    file_->write(as_text(RecordHead{answer.size(), checksum(answer)}));
    file_->write(answer);
    if (Clock::now() - synced_at_ >= period_) sync();
  }

  void sync() {
    file_->sync();
    synced_at_ = Clock::now();
  }

 private:
  static constexpr u64 kLogVersion = 2;
  using RecordHead = std::array<u64, 2>;  // its length, and its checksum

  template <class T>
  static std::string_view as_text(const T& plain) {
    return {reinterpret_cast<const char*>(&plain), sizeof plain};
  }

  [[nodiscard]] std::optional<std::string> record_at(u64 offset) const {
    RecordHead head{};
    if (earlier_.file->read_at(offset, std::as_writable_bytes(std::span(head))) != sizeof head) return std::nullopt;
    const auto [bytes, sum] = head;
    if (bytes > earlier_.file->size() - offset - sizeof head) return std::nullopt;
    std::string record = earlier_.file->text_at(offset + sizeof head, bytes);
    return checksum(record) == sum ? std::optional(std::move(record)) : std::nullopt;
  }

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
