// Peak-finding by a three-point stencil. A flat top may be longer than any block, so its two ends are
// reported apart and the stage pairs them.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/peaks/peak_shape.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"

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
  // Only if no shape is wanted, whose walks would be slow.
  template <SteppedType T>
  using Stepped = SteppedSamples<T>;

  Screen screen;
  Narrowing narrowing;
  SeriesLayout layout;
  const Level* heights = nullptr;  // on the device that searches
  bool per_channel = false;
  u64 shape_reach = 0;        // how far prominence looks to each side; 0 if it is not wanted
  double hopeless_below = 0;  // tops of less prominence matter to nothing

  // A warp takes as long as its longest walk, so the later rounds rule tops out within 4, 16 and 64 samples.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 glances() const { return hopeless_below > 0 ? 4 : 1; }

  template <class Samples>
  SLUICE_HOST_DEVICE bool glance(const Samples& samples, u64 element, u32 round) const {
    const u64 step = layout.step_of(element);
    LandmarkKind kind{};
    if (!is_landmark(samples, element, step, kind)) return false;
    if constexpr (std::is_pointer_v<Samples>)
      return round == 0 || !is_hopeless(samples + element, step, kind, u64{1} << (2 * round));
    return true;
  }

  template <class Samples>
  SLUICE_HOST_DEVICE bool examine(const Samples& samples, u64 element, Piece& piece) const {
    const u64 step = layout.step_of(element);
    if (!is_landmark(samples, element, step, piece.kind)) return false;
    if constexpr (std::is_pointer_v<Samples>) {
      if (shape_reach != 0 && !measure_shape(samples + element, step, piece)) return false;
    }
    piece.element = element;
    piece.key = to_key(orient(samples[element], screen.polarity));
    return true;
  }

  // Returns false if the landmark matters to nothing.
  template <class T>
  SLUICE_HOST_DEVICE bool measure_shape(const T* sample, u64 step, Piece& piece) const {
    if (hopeless_below > 0 && is_hopeless(sample, step, piece.kind, shape_reach)) return false;
    if (piece.kind == LandmarkKind::summit || piece.kind == LandmarkKind::flat_falls)
      piece.shape = shape_of_top(sample, step);
    return piece.kind != LandmarkKind::summit || !(piece.shape.prominence < hopeless_below);
  }

  template <class Samples>
  SLUICE_HOST_DEVICE bool is_landmark(const Samples& samples, u64 element, u64 step, LandmarkKind& kind) const {
    using T = SampleOf<Samples>;
    if (step == 0 || step + 1 == layout.length()) return false;
    const T before = orient(samples[element - layout.inner()], screen.polarity);
    const T here = orient(samples[element], screen.polarity);
    const T after = orient(samples[element + layout.inner()], screen.polarity);

    if (before < here && after <= here) {
      kind = after < here ? LandmarkKind::summit : LandmarkKind::flat_begins;
    } else if (before == here && after != here) {
      kind = after < here ? LandmarkKind::flat_falls : LandmarkKind::flat_breaks;
    } else {
      return false;
    }
    return !per_channel || heights[layout.channel_of(element)].as<T>().passes(here);
  }

  // A quick way to rule most tops out. Both ends of a short flat stretch must get the same answer, in any block, so
  // both look from its middle, and no further than its first sample can see.
  template <class T>
  SLUICE_HOST_DEVICE bool is_hopeless(const T* sample, u64 step, LandmarkKind kind, u64 most_steps) const {
    constexpr u64 kLongestFlat = 8;
    const auto stride = static_cast<i64>(layout.inner());
    u64 reach = shape_reach;
    if (kind != LandmarkKind::summit) {
      const u64 longest = std::min(+kLongestFlat, shape_reach / 2);
      const bool begins = kind == LandmarkKind::flat_begins;
      const u64 room = begins ? layout.length() - 1 - step : step;
      u64 flat = 0;
      while (flat < room && sample[static_cast<i64>(flat + 1) * (begins ? stride : -stride)] == *sample) {
        if (++flat > longest) return false;
      }
      const u64 middle = begins ? step + (flat / 2) : step - ceil_div(flat, 2);
      sample += static_cast<i64>(middle - step) * stride;
      step = middle;
      reach -= longest;
    }
    reach = std::min(std::min(reach, most_steps), std::min(step, layout.length() - 1 - step));
    return bound_prominence(sample, stride, screen.polarity, reach, reach == shape_reach) < hopeless_below;
  }

  // `last` is the top's last sample.
  template <class T>
  SLUICE_HOST_DEVICE PeakShape shape_of_top(const T* last, u64 step) const {
    u64 flat = 0;
    while (flat < step && *(last - ((flat + 1) * layout.inner())) == *last) {
      if (++flat / 2 >= shape_reach) return {};  // nothing but the top is within reach
    }
    const u64 back = ceil_div(flat, 2);
    const u64 middle = step - back;
    return measure_peak(last - (back * layout.inner()), static_cast<i64>(layout.inner()), screen.polarity,
                        std::min(shape_reach, middle), std::min(shape_reach, layout.length() - 1 - middle));
  }
};

}  // namespace sluice
