#include "sluice/stages/recording/player.hpp"

#include <fmt/format.h>

#include <cstring>

namespace sluice::recording {

Player::Player(const RecordFile& file, Incident incident, u64 offset)
    : file_(file),
      incident_(std::move(incident)),
      frame_bytes_(file.description().stream.frame_bytes()),
      first_offset_(offset) {
  go_to(offset);
}

std::string Player::faults_of(const RecordFile& file) {
  const Record last = file.last();
  std::vector<std::string> faults;
  if (last.kind != Kind::end) {
    faults.push_back(fmt::format("it is cut off (truncated) or damaged from byte {} on; the frames before {} are used",
                                 last.next_offset(), last.end().frame));
  } else if (last.next_offset() < file.size()) {
    faults.push_back(fmt::format("{} bytes after its end are not read; recordings cannot be joined into one file",
                                 file.size() - last.next_offset()));
  }
  if (last.unkept_frames != 0) {
    faults.push_back(fmt::format(
        "the recorder could not keep {} of the frames that the trigger searched; they are gaps", last.unkept_frames));
  }
  return fmt::format("{}", fmt::join(faults, "; and "));
}

void Player::go_to(u64 offset) {
  record_ = file_.first_from(offset);
  used_ = 0;
  if (record_ && record_->offset != offset)
    report_damage(offset, record_->offset, fmt::format("before frame {}", record_->first.frame));
}

void Player::next_record() {
  go_to(record_->next_offset());
}

void Player::report_damage(u64 from, u64 to, const std::string& what) {
  constexpr u64 kMostWarnings = 20;
  damaged_bytes_ += to - from;
  const std::string warning = fmt::format("bytes {} to {} are damaged ({}), and are taken as a gap{}", from, to - 1,
                                          what, ++damages_ == kMostWarnings ? ". Any more damage is only counted" : "");
  incident_("damaged_records", damages_ <= kMostWarnings ? warning : "");
}

void Player::report_damage(const Record& record) {
  report_damage(record.offset, record.next_offset(),
                fmt::format("frames {} to {}", record.first.frame, record.end().frame - 1));
}

DamageTally Player::damage() const {
  const Record last = file_.last();
  const u64 end = record_ ? record_->next_offset() : last.kind == Kind::end ? last.offset : file_.size();
  const u64 all = saturating_sub(end, first_offset_);
  // What follows the last sound header is no damage if it is only the record that a killed recorder was writing.
  const u64 tail = saturating_sub(end, last.next_offset());
  return {damaged_bytes_ + (tail > 2 * std::max(kUsualRecordBytes, frame_bytes_) ? tail : 0), all};
}

u64 Player::skip(u64 frames) {
  frames = std::min(frames, record_->frames - used_);
  used_ += frames;
  if (used_ == record_->frames) next_record();
  return frames;
}

u64 Player::read_part(std::span<std::byte> into, std::vector<FrameLabel>& labels) {
  if (staged_offset_ != record_->offset) {
    staged_offset_ = record_->offset;
    staged_samples_.resize(record_->frames * frame_bytes_);
    staged_labels_.resize(record_->label_bytes() / sizeof(StoredLabel));
    if (!file_.read_frames(*record_, staged_samples_.data(), staged_labels_.data())) {
      report_damage(*record_);
      next_record();
      return 0;
    }
  }
  const u64 frames = std::min<u64>(into.size() / frame_bytes_, record_->frames - used_);
  std::memcpy(into.data(), staged_samples_.data() + (used_ * frame_bytes_), frames * frame_bytes_);
  if (!staged_labels_.empty()) labels.assign(staged_labels_.data() + used_, staged_labels_.data() + used_ + frames);
  return skip(frames);
}

u64 Player::read_hits(std::vector<Number>& rows, u64 frames) {
  std::vector<u64> words(record_->payload_bytes / sizeof(u64));
  if (!file_.read_frames(*record_, reinterpret_cast<std::byte*>(words.data()), nullptr)) {
    report_damage(*record_);
    next_record();
    return 0;
  }
  const std::vector<TableInfo::Column>& fields = stream().table->columns;
  const u64 first = position().frame;
  frames = std::min(frames, record_->frames - used_);
  rows.reserve(words.size());
  for (std::span<const u64> hit = words; !hit.empty(); hit = hit.subspan(2 + fields.size())) {
    if (hit[0] < first || hit[0] >= first + frames) continue;
    // A real is a Number's lower half, as an unsigned integer is.
    for (size_t word = 0; word < 2 + fields.size(); ++word) {
      const bool has_sign = word >= 2 && is_signed(fields[word - 2].type) && !is_float(fields[word - 2].type);
      rows.push_back(has_sign ? number(static_cast<i64>(hit[word])) : number(hit[word]));
    }
  }
  return skip(frames);
}

std::optional<Record> Player::record_at(u64 offset) const {
  const auto found =
      std::ranges::find_if(foreseen_, [&](const auto& record) { return record && record->offset == offset; });
  return found != foreseen_.end() ? *found : file_.at(offset);
}

void Player::gather_batch(u64 most_frames, u64 latest_ns) {
  batch_.assign(1, *record_);
  while (batch_.back().end().frame - record_->first.frame < most_frames) {
    const std::optional<Record> next = record_at(batch_.back().next_offset());
    if (!next || next->kind != Kind::frames || next->first != batch_.back().end() || next->arrival_ns > latest_ns ||
        next->end().frame - record_->first.frame > most_frames)
      return;
    batch_.push_back(*next);
  }
}

u64 Player::read(std::span<std::byte> into, std::vector<FrameLabel>& labels, Crew& crew, u64 latest_ns) {
  labels.clear();
  if (used_ != 0 || record_->frames > into.size() / frame_bytes_) return read_part(into, labels);
  gather_batch(into.size() / frame_bytes_, latest_ns);
  const u64 first = record_->first.frame;
  if (std::ranges::any_of(batch_, &Record::label_bytes)) labels.resize(batch_.back().end().frame - first);

  std::vector<std::uint8_t> is_sound(batch_.size());
  foreseen_.resize(crew.threads() > 1 ? batch_.size() : 0);
  crew.share_out(batch_.size(), [&](u64 index, u64 /*worker*/) {
    if (!foreseen_.empty())
      foreseen_[index] = file_.at(batch_.back().next_offset() + ((index + 1) * record_->record_bytes()));
    const u64 place = batch_[index].first.frame - first;
    is_sound[index] = file_.read_frames(batch_[index], into.data() + (place * frame_bytes_),
                                        labels.empty() ? nullptr : labels.data() + place);
  });
  const auto sound = static_cast<size_t>(std::ranges::find(is_sound, 0) - is_sound.begin());
  const bool damaged = sound < batch_.size();
  const Record& last = batch_[damaged ? sound : sound - 1];
  if (damaged) report_damage(last);
  const u64 frames = (damaged ? last.first : last.end()).frame - first;
  labels.resize(std::min<u64>(labels.size(), frames));
  go_to(last.next_offset());
  return frames;
}

}  // namespace sluice::recording
