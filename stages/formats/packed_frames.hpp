// The reader for formats whose samples lie in one run, such as raw and .npy files.
#pragma once

#include "sluice/stages/formats/band_reader.hpp"
#include "sluice/stages/formats/format.hpp"

namespace sluice {

// Frames that follow one another with nothing between them.
class PackedFrames final : public FrameReader, public BandReader {
 public:
  // Reads no more than the stream's own number of frames, if it has one.
  PackedFrames(std::unique_ptr<ByteStream> bytes, StreamInfo described, bool big_endian, bool growing = false);

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override;
  u64 skip(u64 frames) override;
  bool wait(Duration timeout) override { return bytes_->wait(timeout); }
  bool grow() override { return bytes_->grow(); }
  [[nodiscard]] bool can_read_bands() const override;
  void read_band(const Band& band, std::span<std::byte> into, Crew& crew) override;

 private:
  size_t read_bytes(std::span<std::byte> into);

  std::unique_ptr<ByteStream> bytes_;
  bool big_endian_;
  u64 frames_read_ = 0;
  std::vector<std::byte> partial_;  // the start of a frame whose rest has yet to come
};

void swap_bytes(std::span<std::byte> samples, u64 sample_size);
// Flips the top bits, which turns offset binary into two's complement.
void remove_offset(std::span<std::byte> samples, u64 sample_size);

std::string describe_cut(u64 whole_frames, u64 spare_bytes);

}  // namespace sluice
