#include "sluice/stages/recording/record_file.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::recording {
namespace {

constexpr u64 kSearchBytes = u64{64} << 10U;
constexpr u64 kLongestRecordText = u64{256} << 20U;
constexpr u64 kLastFrameNumber = u64{1} << 63U;

}  // namespace

RecordFile::RecordFile(std::unique_ptr<InputFile> file) : file_(std::move(file)) {
  if (file_->is_pipe()) throw InputError("a recording cannot be read from a pipe");
  // There are two, as nothing can be read without one.
  constexpr u64 kFurthestDescription = u64{256} << 20U;
  for (auto record = first_from(kOpeningBytes, kFurthestDescription); record && record->kind == Kind::description;
       record = first_from(record->next_offset(), kFurthestDescription)) {
    if (const std::optional<std::string> text = checked_text(*record)) {
      description_ = Description::from_json(*text);
      return;
    }
  }
  if (file_->head(kSignature.size()) != kSignature)
    throw InputError("it is not a recording; `sluice run --record` makes one");
  u64 version = kVersion;
  std::ignore = file_->read_at(kSignature.size(), std::as_writable_bytes(std::span(&version, 1)));
  if (version != kVersion)
    throw InputError(fmt::format("it has format version {}, and this Sluice reads {}", version, kVersion));
  throw InputError("both copies of its description are damaged or cut off");
}

bool RecordFile::is_possible(const Header& header) const {
  if (header.kind != Kind::frames) return header.frames == 0 && header.payload_bytes <= kLongestRecordText;
  const StreamInfo& stream = description_.stream;
  if (!stream.axes.empty() && header.end().frame > stream.frames()) return false;  // stages plan by that length
  if (stream.table) {
    return header.frames != 0 && header.frames < kLastFrameNumber && header.first.frame < kLastFrameNumber &&
           (header.flags & Header::kLabelled) == 0 && header.payload_bytes % bytes_of_hit(*stream.table) == 0;
  }
  return header.frames != 0 && header.frames <= header.payload_bytes && header.first.frame < kLastFrameNumber &&
         saturating_add(saturating_mul(header.frames, stream.frame_bytes()), header.label_bytes()) ==
             header.payload_bytes;
}

std::optional<Record> RecordFile::at(u64 offset) const {
  Header header;
  const bool sound = file_->read_at(offset, std::as_writable_bytes(std::span(&header, 1))) == sizeof header &&
                     header.marker == kMarker && header.own_checksum == header.checksum_at(offset) &&
                     header.payload_bytes <= size() - offset - sizeof header && is_possible(header);
  return sound ? std::optional(Record{header, offset}) : std::nullopt;
}

std::optional<Record> RecordFile::first_from(u64 offset, u64 before) const {
  before = std::min(before, size());
  if (offset >= before) return std::nullopt;
  if (std::optional<Record> record = at(offset)) return record;
  std::vector<u64> words(kSearchBytes / sizeof(u64));
  for (offset = aligned(offset); offset < before; offset += kSearchBytes) {
    const u64 bytes = std::min<u64>(file_->read_at(offset, std::as_writable_bytes(std::span(words))), before - offset);
    for (u64 word = 0; word < bytes / sizeof(u64); ++word) {
      if (words[word] != kMarker) continue;
      if (std::optional<Record> record = at(offset + (word * sizeof(u64)))) return record;
    }
  }
  return std::nullopt;
}

Record RecordFile::last() const {
  for (u64 tail = kSearchBytes;; tail *= 2) {
    std::optional<Record> latest;
    for (auto record = first_from(size() - std::min(tail, size())); record; record = first_from(record->next_offset()))
      latest = record;
    if (latest) return *latest;
    if (tail > size()) throw InputError("it changed while it was being read");
  }
}

u64 RecordFile::find(const std::function<bool(const Record&)>& is_reached) const {
  u64 low = kOpeningBytes;
  for (u64 high = size(); low < high;) {
    const u64 middle = low + ((high - low) / 2 / kAlignment * kAlignment);
    const std::optional<Record> record = first_from(middle, high);
    !record || is_reached(*record) ? high = middle : low = record->next_offset();
  }
  return low;
}

// An observation is recorded before the first frames of a numbering, or after a change of settings.
std::shared_ptr<Observations> RecordFile::observations() const {
  std::shared_ptr<Observations> found;
  const auto epoch_of = [](const Record& record) { return std::pair(record.first.restarts, record.latest_setting); };
  for (std::optional<Record> record = first_from(kOpeningBytes); record;) {
    if (record->kind == Kind::observation) {
      if (!found) found = std::make_shared<Observations>();
      const std::optional<std::string> text = checked_text(*record);
      const Observation observation = text ? observation_in(*text) : Observation{record->first};
      found->brings_dates = found->brings_dates || observation.start_mjd;
      found->begin(observation);
    }
    const auto is_later = [&, epoch = epoch_of(*record)](const Record& other) { return epoch_of(other) > epoch; };
    record = first_from(std::max(record->next_offset(), record->frames == 0 ? 0 : find(is_later)));
  }
  return found;
}

std::optional<std::string> RecordFile::checked_text(const Record& record) const {
  std::string text = file_->text_at(record.offset + sizeof(Header), record.payload_bytes);
  return checksum(text) == record.payload_checksum ? std::optional(std::move(text)) : std::nullopt;
}

bool RecordFile::read_frames(const Record& record, std::byte* samples, FrameLabel* labels) const {
  const std::span content(samples, record.payload_bytes - record.label_bytes());
  std::vector<StoredLabel> stored(record.label_bytes() / sizeof(StoredLabel));
  const std::span label_bytes = std::as_writable_bytes(std::span(stored));
  std::ignore = file_->read_at(record.offset + sizeof(Header), content);
  std::ignore = file_->read_at(record.offset + sizeof(Header) + content.size(), label_bytes);
  std::ranges::transform(stored, labels, &StoredLabel::label);
  return Header::checksum_of(content, label_bytes) == record.payload_checksum;
}

}  // namespace sluice::recording
