// Reads a recording's frames and changes in order.
#pragma once

#include "sluice/kernels/base/number.hpp"
#include "sluice/stages/io/damage_tally.hpp"
#include "sluice/stages/recording/record_file.hpp"

namespace sluice::recording {

// Goes through a recording in order. What is damaged is reported and left out, so it shows as a jump in position.
class Player {
 public:
  using Incident = std::function<void(const std::string& cause, const std::string& warning)>;

  Player(const RecordFile& file, Incident incident, u64 offset = kOpeningBytes);

  // Null at the end.
  [[nodiscard]] const Record* record() const { return record_ ? &*record_ : nullptr; }
  // Of the record's next frame.
  [[nodiscard]] Position position() const { return {record_->first.restarts, record_->first.frame + used_}; }
  [[nodiscard]] bool follows_drop() const { return used_ == 0 && (record_->flags & Header::kAfterDrop) != 0; }

  void next_record();
  // These two take frames from position() on, and return how many. If they cannot be read, that is 0.
  u64 skip(u64 frames);
  // It goes on into later records while they follow with no gap or change, and arrived by `latest_ns`.
  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels, Crew& crew, u64 latest_ns = kUnbounded);

  // For a recording of hits: those of up to this many frames of the record, as BlockWriter::wrote_rows() takes them.
  u64 read_hits(std::vector<Number>& rows, u64 frames);
  [[nodiscard]] const StreamInfo& stream() const { return file_.description().stream; }

  // What is wrong with the file as a whole. Empty if nothing is.
  static std::string faults_of(const RecordFile& file);
  // Whether the damage met so far may have held this many frames. If not, a late start is the sender's own.
  [[nodiscard]] bool damage_could_hold(u64 frames) const {
    return !stream().table && frames <= damaged_bytes_ / frame_bytes_;
  }
  // Once the reading is over.
  [[nodiscard]] DamageTally damage() const;

 private:
  void go_to(u64 offset);
  u64 read_part(std::span<std::byte> into, std::vector<FrameLabel>& labels);
  [[nodiscard]] std::optional<Record> record_at(u64 offset) const;
  void gather_batch(u64 most_frames, u64 latest_ns);
  void report_damage(const Record& record);
  void report_damage(u64 from, u64 to, const std::string& what);

  const RecordFile& file_;
  Incident incident_;
  u64 frame_bytes_;
  u64 first_offset_;
  std::optional<Record> record_;
  u64 used_ = 0;  // of its frames
  u64 damages_ = 0;
  u64 damaged_bytes_ = 0;

  std::vector<Record> batch_;
  // The next batch's headers, if its records are of the same size. The readers fetch them side by side.
  std::vector<std::optional<Record>> foreseen_;
  // The whole of a record that is taken in parts, since only the whole can be checked.
  u64 staged_offset_ = 0;
  std::vector<std::byte> staged_samples_;
  std::vector<FrameLabel> staged_labels_;
};

}  // namespace sluice::recording
