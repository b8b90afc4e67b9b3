// What a FrameReader adds if it can give any band of its frames, in any order.
#pragma once

#include "sluice/kernels/device/crew.hpp"
#include "sluice/pipeline/bands.hpp"

namespace sluice {

class BandReader {
 public:
  [[nodiscard]] virtual bool can_read_bands() const = 0;
  // Only for a reader that has given no frames in the usual way.
  virtual void read_band(const Band& band, std::span<std::byte> into, Crew& crew) = 0;

 protected:
  ~BandReader() = default;
};

}  // namespace sluice
