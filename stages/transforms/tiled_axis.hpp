// Cuts an axis into the tiles in which noise and baselines are measured.
#pragma once

#include "sluice/kernels/noise/stretches.hpp"
#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

// One axis of a stream, cut into tiles. Along time they lie at fixed frame numbers, wherever a window begins.
class TiledAxis {
 public:
  TiledAxis() = default;
  TiledAxis(const StreamInfo& stream, size_t axis, u64 tile, u64 lead)
      : is_time_(axis == 0),
        tiling_{cells_before(stream, axis), stream.axes[axis].length, cells_after(stream, axis), tile, lead} {}

  [[nodiscard]] bool is_time() const { return is_time_; }

  [[nodiscard]] Tiling in(const Window& window) const {
    Tiling tiling = tiling_;
    if (is_time_) {
      tiling.length = window.frames;
      tiling.lead = (window.first + tiling_.lead) % tiling_.tile;
    } else {
      tiling.outer *= window.frames;
    }
    return tiling;
  }

  // One with as many tiles as any window of these frames.
  [[nodiscard]] Tiling at_most(u64 frames) const {
    Tiling tiling = in({.frames = frames});
    if (is_time_) tiling.lead = tiling.tile - 1;
    return tiling;
  }

  // Those between the tiles' centres, as far as the window is to produce them.
  [[nodiscard]] StretchLayout stretches_in(const Window& window) const {
    if (is_time_)
      return StretchLayout::between_centres(in(window), window.begin - window.first, window.end - window.first);
    return StretchLayout::between_centres(in(window), 0, tiling_.length);
  }

 private:
  bool is_time_ = true;
  Tiling tiling_;
};

}  // namespace sluice
