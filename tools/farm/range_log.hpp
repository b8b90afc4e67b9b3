// A farm's file of `--checkpoint`: the answer for every finished range. A resumed job joins them all again, so it may
// have other ranks, devices and blocks. Failures are InputErrors, until it is begun.
#pragma once

#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/common/checkpoint_job.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

class RangeLog : JobFile {
 public:
  struct Entry {
    RangeSummary summary;
    u64 offset;
    u64 bytes;
  };

  // Reads the file, if it exists.
  RangeLog(std::filesystem::path path, Duration period)
      : JobFile(std::move(path), kFarmSignature, kLogVersion), period_(period) {
    if (!saved_) return;
    u64 offset = kFarmSignature.size() + sizeof kLogVersion;
    const std::optional<std::string> job = record_at(offset);
    if (!job) refuse("the checkpoint is damaged");
    std::tie(identity_, kind_) = unpack<std::pair<Identity, std::string>>(*job);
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
    identify(plan);
    if (saved_ && kind != kind_)
      refuse(fmt::format("its ranges were searched on {}, and results depend on the device", kind_));
    kind_ = kind;
    lock_.emplace(lock_path());
    std::error_code absent;
    if (const u64 bytes = std::filesystem::file_size(path_, absent); !absent && bytes != (saved_ ? saved_->size() : 0))
      throw InputError({path_.string()}, "another process was still running this job; try again");
    file_.emplace(path_);
    if (!starts_again(plan)) return;
    entries_.clear();
    sound_bytes_ = 0;
  }

  // Starts to write, once nothing can refuse the run any more.
  void begin() {
    file_->cut_to(sound_bytes_);
    if (saved_) return;
    const std::string record = pack(std::pair(identity_, kind_));
    // In one write, so that a kill leaves all of it or none.
    file_->write(fmt::format("{}{}{}{}", kFarmSignature, as_text(kLogVersion),
                             as_text(RecordHead{record.size(), checksum(record)}), record));
    sync();
  }

  // The ranges that earlier runs finished.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] std::string read(const Entry& entry) const { return saved_->text_at(entry.offset, entry.bytes); }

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
    if (saved_->read_at(offset, std::as_writable_bytes(std::span(head))) != sizeof head) return std::nullopt;
    const auto [bytes, sum] = head;
    if (bytes > saved_->size() - offset - sizeof head) return std::nullopt;
    std::string record = saved_->text_at(offset + sizeof head, bytes);
    return checksum(record) == sum ? std::optional(std::move(record)) : std::nullopt;
  }

  Duration period_;
  std::string kind_;
  std::vector<Entry> entries_;
  u64 sound_bytes_ = 0;
  std::optional<OutputFile> file_;
  Clock::time_point synced_at_;
};

}  // namespace sluice::farm
