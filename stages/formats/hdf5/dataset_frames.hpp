// Reads the frames of an HDF5 dataset through the library's process.
#pragma once

#include <deque>

#include "sluice/stages/formats/band_reader.hpp"
#include "sluice/stages/formats/format.hpp"
#include "sluice/stages/formats/hdf5/library_process.hpp"

namespace sluice::hdf5 {

// The frames of the dataset that the library has open. It reads them a slot at a time, ahead of need, in boxes that
// follow one another in row-major order: several frames, or a part of a frame that is larger than a slot.
class DatasetFrames final : public FrameReader, public BandReader {
 public:
  DatasetFrames(std::unique_ptr<LibraryProcess> library, std::vector<u64> shape, StreamInfo described);

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override;
  u64 skip(u64 frames) override;
  [[nodiscard]] bool can_read_bands() const override { return shape_.size() > 1 && shape_.back() == stream.cells(); }
  void read_band(const Band& band, std::span<std::byte> into, Crew& crew) override;

 private:
  // As a range of the dataset's samples.
  struct Box {
    i128 first = 0;
    i128 end = 0;
    u64 slot = 0;
  };

  void request_box();
  void fetch_box(i128 sample);

  std::unique_ptr<LibraryProcess> library_;
  std::vector<u64> shape_;
  u64 sample_bytes_;
  u64 next_ = 0;
  Box held_;
  std::deque<Box> requested_;
  Box latest_;            // to be requested
  u64 cached_cells_ = 0;  // of the bands that the library's cache is sized for
};

}  // namespace sluice::hdf5
