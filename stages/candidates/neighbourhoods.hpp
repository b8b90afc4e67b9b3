// Finds a candidate's neighbours for `cluster` without looking at the whole frame.
#pragma once

#include <vector>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Which cells of a frame are near each other. It cuts the frame into *tiles*, so that a cell's neighbours need only be
// looked for in its own tile and those that touch it.
class Neighbourhoods {
 public:
  // Frame axes are added in order. Cells at most `slack` apart on each are neighbours.
  void add_axis(const Axis& axis, u64 slack) {
    const u64 tiles = axis.length / saturating_add(slack, 1);
    axes_.insert(axes_.begin(), {axis.length, slack, tiles < 3 ? 1 : tiles, axis.wraps});
  }

  [[nodiscard]] bool are_neighbours(u64 a, u64 b) const {
    for (const Tiling& axis : axes_) {
      const u64 apart = std::max(a % axis.length, b % axis.length) - std::min(a % axis.length, b % axis.length);
      if ((axis.wraps ? std::min(apart, axis.length - apart) : apart) > axis.slack) return false;
      a /= axis.length;
      b /= axis.length;
    }
    return true;
  }

  [[nodiscard]] u64 tile_of(u64 cell) const {
    u64 tile = 0;
    u64 step = 1;
    for (const Tiling& axis : axes_) {
      tile += step * std::min(cell % axis.length / (axis.length / axis.tiles), axis.tiles - 1);
      step *= axis.tiles;
      cell /= axis.length;
    }
    return tile;
  }

  // Replaces `around` with this tile and all that touch it.
  void list_tiles_around(u64 tile, std::vector<u64>& around) const {
    around.assign(1, tile);
    u64 step = 1;
    for (const Tiling& axis : axes_) {
      if (axis.tiles == 1) continue;
      const u64 place = tile / step % axis.tiles;
      const u64 round = (axis.tiles - 1) * step;
      for (size_t index = 0, earlier = around.size(); index < earlier; ++index) {
        const u64 own = around[index];
        if (place > 0 || axis.wraps) around.push_back(place > 0 ? own - step : own + round);
        if (place + 1 < axis.tiles || axis.wraps) around.push_back(place + 1 < axis.tiles ? own + step : own - round);
      }
      step *= axis.tiles;
    }
  }

 private:
  struct Tiling {
    u64 length;
    u64 slack;
    u64 tiles;  // each longer than the slack
    bool wraps;
  };

  std::vector<Tiling> axes_;  // the innermost first
};

}  // namespace sluice
