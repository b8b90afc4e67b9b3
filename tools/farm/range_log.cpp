#include "sluice/tools/farm/range_log.hpp"

#include <fmt/format.h>

#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {
namespace {

constexpr u64 kLogVersion = 2;
using RecordHead = std::array<u64, 2>;  // its length, and its checksum

template <class T>
std::string_view as_text(const T& plain) {
  return {reinterpret_cast<const char*>(&plain), sizeof plain};
}

}  // namespace

RangeLog::RangeLog(std::filesystem::path path, Duration period) : path_(std::move(path)), period_(period) {
  earlier_ = open_checkpoint(path_, kFarmCheckpointSignature, kLogVersion);
  if (!earlier_.file) return;
  u64 offset = kFarmCheckpointSignature.size() + sizeof kLogVersion;
  const std::optional<std::string> job = record_at(offset);
  if (!job) refuse_checkpoint(path_, "the checkpoint is damaged");
  Archive saved(*job);
  saved(job_, kind_);
  offset += sizeof(RecordHead) + job->size();
  // A kill may have cut the last one short. Whatever is not sound is simply done again.
  while (const std::optional<std::string> answer = record_at(offset)) {
    entries_.push_back({unpack<RangeSummary>(*answer), offset + sizeof(RecordHead), answer->size()});
    offset += sizeof(RecordHead) + answer->size();
  }
  sound_bytes_ = offset;
}

std::optional<std::string> RangeLog::record_at(u64 offset) const {
  RecordHead head{};
  if (earlier_.file->read_at(offset, std::as_writable_bytes(std::span(head))) != sizeof head) return std::nullopt;
  const auto [bytes, sum] = head;
  if (bytes > earlier_.file->size() - offset - sizeof head) return std::nullopt;
  std::string record = earlier_.file->text_at(offset + sizeof head, bytes);
  return checksum(record) == sum ? std::optional(std::move(record)) : std::nullopt;
}

void RangeLog::claim_files(Findings& findings) const {
  for (const auto& path : {path_, lock_path()}) findings.files.push_back({path, {"--checkpoint"}, /*written=*/true});
}

void RangeLog::adopt(const Plan& plan, const std::string& kind) {
  const CheckpointJob job = CheckpointJob::of(plan);
  if (earlier_.file) {
    job.refuse_unless_same(job_, path_);
    if (kind != kind_)
      refuse_checkpoint(path_, fmt::format("its ranges were searched on {}, and results depend on the device", kind_));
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

void RangeLog::begin() {
  file_->cut_to(sound_bytes_);
  if (earlier_.file) return;
  Archive job;
  job(job_, kind_);
  const std::string record = job.take();
  // In one write, so that a kill leaves all of it or none.
  file_->write(fmt::format("{}{}{}{}", kFarmCheckpointSignature, as_text(kLogVersion),
                           as_text(RecordHead{record.size(), checksum(record)}), record));
  sync();
}

void RangeLog::add(std::string_view answer) {
  file_->write(as_text(RecordHead{answer.size(), checksum(answer)}));
  file_->write(answer);
  if (Clock::now() - synced_at_ >= period_) sync();
}

void RangeLog::sync() {
  file_->sync();
  synced_at_ = Clock::now();
}

}  // namespace sluice::farm
