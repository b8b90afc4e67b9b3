#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A transform that measures on tiles at fixed frame numbers, although its reach has no batch.
class Tiled {
 public:
  // After plan(). In output frames; 1 if its tiles do not lie along time.
  [[nodiscard]] virtual u64 tile_frames() const = 0;

 protected:
  ~Tiled() = default;
};

}  // namespace sluice
