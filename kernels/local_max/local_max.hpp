// The search for local maxima within a frame.
#pragma once

#include <array>

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"

namespace sluice {

// Finds the elements that top their neighbours within a frame. They may equal the neighbours at earlier
// offsets but not those at later ones, so of two equal neighbours exactly one is kept, across a seam too.
struct LocalMaxSearch {
  using Piece = LocatedSample;
  template <SteppedType T>
  using Stepped = SteppedSamples<T>;

  struct Axis {
    WideDivisor length{1};
    i64 stride = 0;
    bool wraps = false;
  };

  // The distances to an element's neighbours on one axis, or 0 where it has none.
  struct Neighbours {
    i64 before = 0;
    i64 after = 0;
  };

  Screen screen;
  std::array<Axis, kMaxFrameAxes> axes{};  // the innermost first
  u32 rank = 0;

  SLUICE_HOST_DEVICE static u32 glances() { return 1; }

  template <class Samples>
  SLUICE_HOST_DEVICE bool glance(const Samples& samples, u64 element, u32 /*round*/) const {
    u64 rest = element;
    return tops_in_row(samples, element, next_neighbours(0, rest));
  }

  template <class Samples>
  SLUICE_HOST_DEVICE bool examine(const Samples& samples, u64 element, Piece& piece) const {
    const auto centre = samples[element];
    piece = {to_key(centre), element};
    u64 rest = element;
    const Neighbours across = next_neighbours(0, rest);
    if (!tops_in_row(samples, element, across)) return false;

    // The rows around it are the combinations of -1, 0 and +1 on the other axes, which `row` numbers in base 3.
    u32 rows = 1;
    for (u32 axis = 1; axis < rank; ++axis) rows *= 3;
    for (u32 row = 0; row < rows; ++row) {
      i64 distance = 0;
      if (row == rows / 2 || !find_row(rest, row, distance)) continue;
      const auto tops = [&](i64 along) {
        const auto neighbour = samples[element + distance + along];
        return row < rows / 2 ? centre >= neighbour : centre > neighbour;
      };
      if (!tops(across.before) || !tops(0) || !tops(across.after)) return false;
    }
    return true;
  }

  template <class Samples>
  SLUICE_HOST_DEVICE static bool tops_in_row(const Samples& samples, u64 element, const Neighbours& across) {
    const auto centre = samples[element];
    return (centre >= samples[element + across.before]) &
           (across.after == 0 || centre > samples[element + across.after]);
  }

  // Takes the position on this axis off `rest`, which numbers the positions on it and on those outside it.
  SLUICE_HOST_DEVICE Neighbours next_neighbours(u32 axis, u64& rest) const {
    if (axis == rank) return {};
    const auto& [length, stride, wraps] = axes[axis];
    const u64 outer = length.quotient(rest);
    const u64 position = rest - (outer * length.value());
    rest = outer;
    const i64 around = wraps ? static_cast<i64>(length.value() - 1) * stride : 0;
    return {position == 0 ? around : -stride, position + 1 == length.value() ? -around : stride};
  }

  // Returns false if there is no such row.
  SLUICE_HOST_DEVICE bool find_row(u64 rest, u32 row, i64& distance) const {
    for (u32 axis = 1; axis < rank; ++axis, row /= 3) {
      const auto [before, after] = next_neighbours(axis, rest);
      if (row % 3 == 1) continue;
      const i64 step = row % 3 == 0 ? before : after;
      if (step == 0) return false;
      distance += step;
    }
    return true;
  }
};

}  // namespace sluice
