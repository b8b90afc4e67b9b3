#include "sluice/stages/recording/record_writer.hpp"

#include <utility>

namespace sluice::recording {
namespace {

template <class T>
void append_bytes(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Visit>
void for_each_record(std::span<std::byte> records, const Visit& visit) {
  for (u64 at = 0; at < records.size();) {
    auto& header = *reinterpret_cast<Header*>(records.data() + at);
    visit(header, at);
    at += header.record_bytes();
  }
}

}  // namespace

RecordWriter::RecordWriter(const std::filesystem::path& path, bool overwrite, Control& control)
    : file_(path, {.kind = {"a recording", kSignature},
                   .overwrite = overwrite,
                   .earlier = Earlier::set_aside,
                   .warn = [&control](const std::string& message) { control.warn(message); },
                   .is_stopping = [&control] { return control.stop_requested(); }}),
      control_(control) {}

void RecordWriter::begin(const std::string& description) {
  file_.begin();
  add({.kind = Kind::description}, description);
  add({.kind = Kind::description}, description);
}

void RecordWriter::add(const Header& header, std::string text, bool changes_settings) {
  notes_.push_back({header, std::move(text), changes_settings});
}

void RecordWriter::seal(Header& header, u64 offset) const {
  if (header.latest_setting == 0) header.latest_setting = latest_setting_;
  header.unkept_frames += failed_frames.get();
  header.own_checksum = header.checksum_at(offset);
}

u64 RecordWriter::try_write(std::span<const std::byte> data) {
  if (has_loose_end_) return 0;
  try {
    file_.write({reinterpret_cast<const char*>(data.data()), data.size()});
    return data.size();
  } catch (const WriteError& error) {
    if (failure_.empty()) {
      failure_ = error.what();
      control_.warn(failure_ + ". The trigger goes on, and frames that are not recorded are counted");
    }
    return error.written;
  }
}

void RecordWriter::keep_only(u64 kept, u64 written) {
  bytes += kept;
  try {
    if (kept != written) file_.cut_to(bytes.get());
  } catch (const WriteError&) {
    has_loose_end_ = true;
  }
}

bool RecordWriter::flush() {
  for (; !notes_.empty(); notes_.pop_front()) {
    const Note& note = notes_.front();
    std::string record;
    if (bytes.get() == 0) append_bytes(record = kSignature, kVersion);
    const u64 offset = bytes.get() + record.size();
    Header header = note.header;
    header.latest_setting = note.changes_settings ? offset : 0;
    header.payload_bytes = note.text.size();
    header.payload_checksum = checksum(note.text);
    seal(header, offset);
    append_bytes(record, header);
    record.append(note.text).resize(aligned(record.size()));

    const u64 written = try_write(std::as_bytes(std::span(record)));
    keep_only(written == record.size() ? written : 0, written);
    if (written != record.size()) return false;
    latest_setting_ = header.latest_setting;
  }
  return true;
}

void RecordWriter::close() {
  if (!failure_.empty()) control_.fail_at_end("the recording is incomplete: " + failure_);
  file_.close();
}

void RecordWriter::write(std::span<std::byte> records) {
  u64 written = 0;
  if (flush()) {
    for_each_record(records, [&](Header& header, u64 at) {
      const std::span payload = records.subspan(at + sizeof header, header.payload_bytes);
      header.payload_checksum =
          Header::checksum_of(payload.first(payload.size() - header.label_bytes()), payload.last(header.label_bytes()));
      if (at == 0 && lost_latest_) header.flags |= Header::kAfterDrop;
      seal(header, bytes.get() + at);
    });
    written = try_write(records);
  }
  u64 kept = 0;
  for_each_record(records, [&](const Header& header, u64 at) {
    lost_latest_ = at + header.record_bytes() > written;
    (lost_latest_ ? failed_frames : recorded_frames) += header.frames;
    kept += lost_latest_ ? 0 : header.record_bytes();
  });
  keep_only(kept, written);
}

}  // namespace sluice::recording
