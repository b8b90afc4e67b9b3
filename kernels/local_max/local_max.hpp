// The search for local maxima within a frame.
#pragma once

#include <array>

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

// Finds the elements that top their neighbours within a frame. They may equal the neighbours at earlier
// offsets but not those at later ones, so of two equal neighbours exactly one is kept, across a seam too.
struct LocalMaxSearch {
  using Piece = LocatedSample;

  struct Axis {
    i64 length;
    i64 stride;
    bool wraps;
  };

  Screen screen;
  std::array<Axis, kMaxFrameAxes> axes{};
  u32 rank = 0;

  template <class T>
  SLUICE_HOST_DEVICE bool examine(const T* samples, u64 element, Piece& piece) const {
    std::array<i64, kMaxFrameAxes> position{};
    u32 offsets = 1;
    for (u32 axis = 0; axis < rank; ++axis) {
      position[axis] = static_cast<i64>(element) / axes[axis].stride % axes[axis].length;
      offsets *= 3;
    }
    const T* centre = samples + element;
    for (u32 offset = 0; offset < offsets; ++offset) {
      i64 distance = 0;
      if (offset == offsets / 2 || !find_neighbour(position, offset, distance)) continue;
      if (!(offset < offsets / 2 ? *centre >= centre[distance] : *centre > centre[distance])) return false;
    }
    piece = {to_key(*centre), element};
    return true;
  }

  // `offset` numbers the 3^rank combinations of -1, 0 and +1 in row-major order.
  SLUICE_HOST_DEVICE bool find_neighbour(const std::array<i64, kMaxFrameAxes>& position, u32 offset,
                                         i64& distance) const {
    for (u32 axis = rank; axis-- > 0; offset /= 3) {
      const auto [length, stride, wraps] = axes[axis];
      i64 there = position[axis] + (offset % 3) - 1;
      if (there < 0 || there == length) {
        if (!wraps || length == 1) return false;  // an element is not its own neighbour
        there = there < 0 ? length - 1 : 0;
      }
      distance += (there - position[axis]) * stride;
    }
    return true;
  }
};

}  // namespace sluice
