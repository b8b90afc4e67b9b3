#include "sluice/stages/formats/packed_frames.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace sluice {

static_assert(std::endian::native == std::endian::little, "the readers take the machine to be little-endian");

void swap_bytes(std::span<std::byte> samples, u64 sample_size) {
  for (size_t at = 0; at < samples.size(); at += sample_size) std::ranges::reverse(samples.subspan(at, sample_size));
}

void remove_offset(std::span<std::byte> samples, u64 sample_size) {
  for (size_t top = sample_size - 1; top < samples.size(); top += sample_size) samples[top] ^= std::byte{0x80};
}

std::string describe_cut(u64 whole_frames, u64 spare_bytes) {
  return fmt::format("it is cut off in mid-frame (truncated): {} whole frames are used, and {} trailing bytes are not",
                     whole_frames, spare_bytes);
}

PackedFrames::PackedFrames(std::unique_ptr<ByteStream> bytes, StreamInfo described, bool big_endian, bool growing)
    : bytes_(std::move(bytes)), big_endian_(big_endian) {
  stream = std::move(described);
  const std::optional<u64> size = bytes_->remaining();
  if (!size || growing) return;
  const u64 promised = stream.frames();
  const u64 whole = *size / stream.frame_bytes();
  const u64 spare = *size % stream.frame_bytes();
  if (whole == 0 && spare != 0 && promised != 0) {
    throw InputError(fmt::format("its {} bytes of data are less than one frame of {}, which takes {}", spare,
                                 stream.describe(), stream.frame_bytes()));
  }
  if (whole < promised) {
    stream.axes[0].length = whole;
    if (spare != 0) damage = describe_cut(whole, spare);
    if (promised != kUnbounded)
      damage = fmt::format("it is cut off (truncated): it holds {} whole frames of the {} that its header promises",
                           whole, promised);
  } else if (const u64 extra = *size - (promised * stream.frame_bytes()); extra != 0) {
    damage = fmt::format("{} bytes follow the {} frames that its header promises, and are not used", extra, promised);
    unusable = {extra, *size};
  }
}

size_t PackedFrames::read_bytes(std::span<std::byte> into) {
  auto* file = dynamic_cast<InputFile*>(bytes_.get());
  if (file == nullptr || file->is_pipe()) return bytes_->read_some(into);
  const size_t count = file->read_at(file->position(), into, *helpers);
  file->seek(file->position() + count);
  return count;
}

u64 PackedFrames::skip(u64 frames) {
  auto* file = dynamic_cast<InputFile*>(bytes_.get());
  if (file == nullptr || stream.frames() == kUnbounded) return 0;
  frames = std::min(frames, stream.frames() - frames_read_);
  file->seek(file->position() + (frames * stream.frame_bytes()));
  frames_read_ += frames;
  return frames;
}

bool PackedFrames::can_read_bands() const {
  const auto* file = dynamic_cast<const InputFile*>(bytes_.get());
  return file != nullptr && !file->is_pipe() && !stream.packing && !big_endian_;
}

void PackedFrames::read_band(const Band& band, std::span<std::byte> into, Crew& crew) {
  const auto& file = static_cast<const InputFile&>(*bytes_);
  const u64 cell_bytes = stream.frame_bytes() / stream.cells();
  const u64 row_bytes = band.cells * cell_bytes;
  crew.for_each(band.frames, [&](u64 row) {
    const u64 cell = ((band.first_frame + row) * stream.cells()) + band.first_cell;
    std::ignore = file.read_at(file.position() + (cell * cell_bytes), into.subspan(row * row_bytes, row_bytes));
  });
}

u64 PackedFrames::read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) {
  const u64 frame_bytes = stream.frame_bytes();
  into = into.first(std::min(into.size() / frame_bytes, stream.frames() - frames_read_) * frame_bytes);
  std::ranges::copy(partial_, into.begin());
  const size_t count = into.empty() ? 0 : read_bytes(into.subspan(partial_.size()));
  const size_t filled = partial_.size() + count;
  const u64 frames = filled / frame_bytes;
  partial_.assign(into.data() + (frames * frame_bytes), into.data() + filled);
  if (big_endian_) swap_bytes(into.first(frames * frame_bytes), size_of(stream.type));

  frames_read_ += frames;
  finished = count == 0 || frames_read_ == stream.frames();
  if (count == 0 && !partial_.empty()) damage = describe_cut(frames_read_, partial_.size());
  return frames;
}

}  // namespace sluice
