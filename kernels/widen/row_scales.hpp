// Packed samples whose worth changes from one row of frames to the next, as in PSRFITS.
//
// Their packing has 1 to 16 bits, or 32 and no levels for stored floats. Each block carries the scales of the rows
// that it touches, as tables that only these functions read.
#pragma once

#include <span>

#include "sluice/kernels/widen/packing.hpp"

namespace sluice {

// A value is ((stored - zero) * scale + offset) * weight, in float32. Each list has an entry for each cell of a frame.
struct RowScales {
  std::vector<float> zeros;
  std::vector<float> scales;
  std::vector<float> offsets;
  std::vector<float> weights;

  // Adds another frame's cells after these.
  void extend(const RowScales& more);
  // Makes them hold from that frame on.
  void add_to(std::vector<std::byte>& tables, u64 first_frame) const;
};

// Some or all of a block's frames.
struct ScaledFrames {
  const std::byte* samples;  // those of frame `first`
  u64 first;
  u64 frames;
  u64 cells;
  std::span<const std::byte> tables;  // the block's, in host memory. With none, the values are as stored.
};

// On the calling thread, with all arrays in host memory. It allocates nothing.
void scale_frames(const Packing& packing, const ScaledFrames& from, float* values);

// The same on a queue's device.
class RowScaler {
 public:
  RowScaler(Packing packing, u64 cells, u64 row_frames, u64 most_frames);

  [[nodiscard]] std::span<const std::byte> constants() const;
  // Only a GPU needs it.
  [[nodiscard]] u64 scratch_bytes() const;

  struct Arrays {
    const std::byte* constants;
    std::byte* scratch;
    float* values;
    u64* nans;  // added to, unless null
  };
  void run(const Queue& queue, const ScaledFrames& from, const Arrays& arrays) const;

 private:
  Packing packing_;
  u64 cells_;
  u64 tables_at_once_;
};

}  // namespace sluice
