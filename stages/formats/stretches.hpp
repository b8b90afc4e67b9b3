// Reads files that hold their frames in stretches, or in another order than a stream's.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

// Where the samples of a stretch lie. Strides count samples, and a complex one is two values side by side.
struct Arrangement {
  u64 bits;                  // of a value
  std::vector<u64> strides;  // for each of the stream's axes
};

// Packed frames must be whole bytes. This gives the codes as many more bits as that takes.
void pad_codes(StreamInfo& stream);

// Puts arranged samples into a stream's order and packing.
class Gatherer {
 public:
  Gatherer(const StreamInfo& stream, const Arrangement& arrangement);
  void gather(const std::byte* stretch, u64 first, u64 frames, std::byte* into, Crew& crew) const;

 private:
  void gather_tile(const std::byte* stretch, u64 first, u64 frames, std::byte* into) const;
  void gather_codes(const std::byte* stretch, u64 first, u64 frames, std::byte* into) const;

  // A unit is as many values as lie together in both orders, and one value if those are not whole bytes.
  u64 unit_bits_;
  u64 code_bits_;  // in the stream
  bool high_first_;
  u64 frame_bytes_;
  u64 time_stride_;           // in bits
  std::vector<u64> offsets_;  // of a frame's units, in bits
};

// Frames in numbered stretches. A jump between two is a gap, and frames that both hold are given once.
class Stretches : public FrameReader {
 public:
  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) final;
  u64 skip(u64 frames) final;

 protected:
  struct Stretch {
    u64 first = 0;
    u64 frames = 0;
  };

  // Nothing at the end of the file, after which it is called again if the file grows.
  // One with no frames is allowed.
  virtual std::optional<Stretch> next_stretch() = 0;
  // `first` counts from the start of the latest stretch.
  virtual void copy(u64 first, u64 frames, std::byte* into) = 0;

  [[nodiscard]] u64 next_frame() const { return next_; }

 private:
  bool find_frames();

  Stretch stretch_;
  u64 lost_ = 0;  // before it, and not yet told
  u64 next_ = 0;
};

// Reads the rest of a file that is made of runs of `run` frames, each in this arrangement. With time slowest, `run`
// is 1.
std::unique_ptr<FrameReader> open_arranged(std::unique_ptr<InputFile> file, StreamInfo stream, Arrangement arrangement,
                                           u64 run, bool growing);

}  // namespace sluice
