// CAEN WaveDump's binary files with headers: one channel a file, one record a frame.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/wavedump_samples.hpp"
#include "sluice/stages/formats/wavedump_text.hpp"

namespace sluice {
namespace {

struct RecordHeader {
  u32 size;  // in bytes, with this header
  u32 board;
  u32 pattern;
  u32 channel;
  u32 event;
  u32 time_tag;
};

std::optional<RecordHeader> header_at(const InputFile& file, u64 offset) {
  RecordHeader header{};
  if (file.read_at(offset, std::as_writable_bytes(std::span(&header, 1))) != sizeof header) return std::nullopt;
  return header;
}

// There is no magic number, so this goes by the headers agreeing with each other and with the file's size.
bool has_binary_headers(const InputFile& file) {
  constexpr u32 kMostChannels = 64;
  const auto first = header_at(file, 0);
  if (!first || first->size <= sizeof(RecordHeader) || first->size > file.size() || first->channel >= kMostChannels)
    return false;
  const auto second = header_at(file, first->size);
  return !second ||
         (second->size == first->size && second->board == first->board && second->channel == first->channel &&
          (second->event != first->event || second->time_tag != first->time_tag));
}

Evidence recognise_wavedump(const InputFile& file) {
  if (has_wavedump_text_header(file)) return Evidence::signature;
  return has_binary_headers(file) ? Evidence::plausible : Evidence::none;
}

class WaveDumpFrames final : public FrameReader {
 public:
  WaveDumpFrames(std::unique_ptr<InputFile> file, std::optional<SampleType> typed) : file_(std::move(file)) {
    const auto first = header_at(*file_, 0);
    if (!first) throw InputError("it is shorter than a WaveDump header");
    record_bytes_ = first->size;
    const std::string record =
        file_->text_at(header_bytes_, std::min(saturating_sub(record_bytes_, header_bytes_), kChunkBytes));
    const SampleType type = typed.value_or(wavedump_sample_type(record));
    if (type == SampleType::float32) header_bytes_ += x742_header_bytes(record);
    if (record_bytes_ <= header_bytes_ || record_bytes_ > file_->size() ||
        (record_bytes_ - header_bytes_) % size_of(type) != 0) {
      throw InputError(fmt::format(
          "its first header gives a record of {} bytes, which cannot hold whole {} samples in a file of {}. "
          "A WaveDump file without headers is 'format: raw'",
          record_bytes_, name_of(type), file_->size()));
    }
    stream =
        StreamInfo::of_shape(type, {(record_bytes_ - header_bytes_) / size_of(type)}, file_->size() / record_bytes_);
    stream.axes[1].name = "sample";
    stream.has_labels = true;
    stream.metadata = {{"board", std::to_string(first->board)},
                       {"channel", std::to_string(first->channel)},
                       {"first_event", std::to_string(first->event)}};
    if (const u64 spare = file_->size() % record_bytes_; spare != 0) damage = describe_cut(stream.frames(), spare);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override {
    const u64 frame_bytes = stream.frame_bytes();
    const u64 wanted =
        std::min({into.size() / frame_bytes, stream.frames() - next_, ceil_div(kChunkBytes, record_bytes_)});
    chunk_.resize(wanted * record_bytes_);
    const u64 records = file_->read_at(next_ * record_bytes_, chunk_) / record_bytes_;
    for (u64 index = 0; index < records; ++index, ++next_) {
      const std::byte* record = chunk_.data() + (index * record_bytes_);
      RecordHeader header{};
      std::memcpy(&header, record, sizeof header);
      if (header.size != record_bytes_) {
        if (index > 0) return index;  // the good records first; the next call meets this one again
        throw InputError(fmt::format("record {}, at byte {}, claims {} bytes where those before it have {}", next_,
                                     next_ * record_bytes_, header.size, record_bytes_));
      }
      std::memcpy(into.data() + (index * frame_bytes), record + header_bytes_, frame_bytes);
      labels.push_back({header.event, header.time_tag, true, true});
    }
    finished = next_ == stream.frames();
    return records;
  }

  u64 skip(u64 frames) override {
    frames = std::min(frames, stream.frames() - next_);
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  static constexpr u64 kChunkBytes = u64{256} << 10U;

  std::unique_ptr<InputFile> file_;
  u64 header_bytes_ = sizeof(RecordHeader);
  u64 record_bytes_ = 0;
  u64 next_ = 0;
  std::vector<std::byte> chunk_;
};

std::unique_ptr<FrameReader> open_wavedump(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  if (has_wavedump_text_header(*file) || (options.record_length && !has_binary_headers(*file)))
    return open_wavedump_text(std::move(file), options);
  return std::make_unique<WaveDumpFrames>(std::move(file), options.dtype);
}

const FormatRegistration kRegistration({"wavedump", {"dtype", "record_length"}, recognise_wavedump, open_wavedump});

}  // namespace
}  // namespace sluice
