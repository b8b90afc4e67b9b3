// Peak-finding by a three-point stencil. A flat top may be longer than any block, so its two ends are
// reported apart and the stage pairs them.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/peaks/peak_shape.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

enum class LandmarkKind : std::uint8_t {
  summit,       // higher than both neighbours
  flat_begins,  // after a rise
  flat_falls,   // a peak, if a rise began it
  flat_breaks,  // into a rise or a NaN
};

struct Landmark {
  u64 element;
  u64 key;
  PeakShape shape;
  LandmarkKind kind;
};

struct PeakSearch {
  using Piece = Landmark;

  Screen screen;
  SeriesLayout layout;
  const Level* heights = nullptr;  // on the device that searches
  bool per_channel = false;
  u64 shape_reach = 0;        // how far prominence looks to each side; 0 if it is not wanted
  double hopeless_below = 0;  // summits of less prominence matter to nothing

  template <class T>
  SLUICE_HOST_DEVICE bool examine(const T* samples, u64 element, Piece& piece) const {
    const u64 step = layout.step_of(element);
    if (step == 0 || step + 1 == layout.length) return false;
    const T before = orient(samples[element - layout.inner], screen.polarity);
    const T here = orient(samples[element], screen.polarity);
    const T after = orient(samples[element + layout.inner], screen.polarity);

    if (before < here && after <= here) {
      piece.kind = after < here ? LandmarkKind::summit : LandmarkKind::flat_begins;
    } else if (before == here && after != here) {
      piece.kind = after < here ? LandmarkKind::flat_falls : LandmarkKind::flat_breaks;
    } else {
      return false;
    }
    if (per_channel && !heights[layout.channel_of(element)].as<T>().passes(here)) return false;

    piece.element = element;
    piece.key = to_key(here);
    if (shape_reach != 0 && after < here) piece.shape = shape_of_top(samples + element, step);
    return piece.kind != LandmarkKind::summit || !(piece.shape.prominence < hopeless_below);
  }

  // `last` is the top's last sample.
  template <class T>
  SLUICE_HOST_DEVICE PeakShape shape_of_top(const T* last, u64 step) const {
    u64 flat = 0;
    while (flat < step && *(last - ((flat + 1) * layout.inner)) == *last) {
      if (++flat / 2 >= shape_reach) return {};  // nothing but the top is within reach
    }
    const u64 back = ceil_div(flat, 2);
    const u64 middle = step - back;
    return measure_peak(last - (back * layout.inner), static_cast<i64>(layout.inner), screen.polarity,
                        std::min(shape_reach, middle), std::min(shape_reach, layout.length - 1 - middle));
  }
};

}  // namespace sluice
