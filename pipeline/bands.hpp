// Lets a search read very wide frames straight from their file, a band of cells at a time, so that no memory grows with
// their width. The blocks then carry no samples, and only say which frames have come.
#pragma once

#include <memory>
#include <span>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The same cells of consecutive frames.
struct Band {
  u64 first_frame = 0;
  u64 frames = 0;
  u64 first_cell = 0;
  u64 cells = 0;
};

// A Source may be one of these too.
class BandSource {
 public:
  // After plan(): agrees to send blocks without samples, if it can read any band instead.
  virtual bool keep_samples(u64 threads) = 0;
  // On the executor's thread. The rows follow one another in `into`. A failure is an InputError.
  virtual void read_band(const Band& band, std::span<std::byte> into) = 0;

 protected:
  ~BandSource() = default;
};

}  // namespace sluice
