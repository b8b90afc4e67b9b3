// Run-finding. The element that starts a stretch of samples over the release level measures it. A *short* one, of up to
// a tile's length and with both its ends in the block, is one piece. Any other is cut where tiles end, which is at
// fixed positions, and the stage joins the pieces.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"
#include "sluice/kernels/threshold/stretch.hpp"

namespace sluice {

inline constexpr u64 kRunTile = 64;

struct RunLevels {
  Level open;
  Level release;
};

struct ThresholdSearch {
  using Piece = Stretch;
  template <SteppedType T>
  using Stepped = SteppedSamples<T>;
  template <class T>
  static constexpr bool kTakes = !PackedStretch::holds(sizeof(T));

  Screen screen;
  Narrowing narrowing;
  SeriesLayout layout;
  const RunLevels* levels = nullptr;  // on the device that searches
  bool per_channel = false;

  SLUICE_HOST_DEVICE static u32 glances() { return 1; }

  template <class Samples>
  SLUICE_HOST_DEVICE bool glance(const Samples& samples, u64 element, u32 /*round*/) const {
    return start_at(samples, element, levels_of(element).release.as<SampleOf<Samples>>()).limit != 0;
  }

  template <class Samples>
  SLUICE_HOST_DEVICE bool examine(const Samples& samples, u64 element, Piece& piece) const {
    using T = SampleOf<Samples>;
    const RunLevels& own = levels_of(element);
    const TypedLevel<T> release = own.release.as<T>();
    const auto [step, limit, may_continue] = start_at(samples, element, release);
    if (limit == 0) return false;

    piece.element = element;
    const u64 left = layout.length() - step;
    if (!may_continue) {
      const u64 most = std::min(kRunTile + 1, left);
      measure(samples, element, most, kRunTile - ((layout.first_position() + step) % kRunTile), own, piece);
      piece.is_whole_run = piece.length < most;
      if (piece.is_whole_run != 0) return piece.opens();
    } else if (lies_in_short_stretch(samples, element, step, release)) {
      return false;
    }
    measure(samples, element, limit, limit, own, piece);
    return may_continue || piece.opens();
  }

  struct Start {
    u64 step;
    u64 limit;  // the most samples of the stretch, or 0 if none starts here
    bool may_continue;
  };

  [[nodiscard]] SLUICE_HOST_DEVICE const RunLevels& levels_of(u64 element) const {
    return levels[per_channel ? layout.channel_of(element) : 0];
  }

  template <class Samples, class T>
  SLUICE_HOST_DEVICE Start start_at(const Samples& samples, u64 element, TypedLevel<T> release) const {
    if (!release.passes(orient(samples[element], screen.polarity))) return {};
    const u64 step = layout.step_of(element);
    const u64 into_tile = (layout.first_position() + step) % kRunTile;
    const bool continues = step > 0 && release.passes(orient(samples[element - layout.inner()], screen.polarity));
    // The float sum of a tile that began in the previous block can only be carried on sample by sample.
    const bool singly = std::is_floating_point_v<T> && into_tile > step;
    if (continues && into_tile != 0 && !singly) return {};
    return {step, singly ? 1 : std::min(kRunTile - into_tile, layout.length() - step), continues || step == 0};
  }

  template <class Samples, class T>
  SLUICE_HOST_DEVICE bool lies_in_short_stretch(const Samples& samples, u64 element, u64 step,
                                                TypedLevel<T> release) const {
    const auto passes = [&](u64 other) { return release.passes(orient(samples[other], screen.polarity)); };
    u64 before = 0;
    while (before < std::min(step, +kRunTile) && passes(element - ((before + 1) * layout.inner()))) ++before;
    if (before == step) return false;
    const u64 most = std::min(kRunTile + 1 - before, layout.length() - step);
    u64 from_here = 1;
    while (from_here < most && passes(element + (from_here * layout.inner()))) ++from_here;
    return from_here < most;
  }

  // Floats from `next_tile` samples on are added apart, as the stage would add those of two pieces.
  template <class Samples>
  SLUICE_HOST_DEVICE void measure(const Samples& samples, u64 element, u64 limit, u64 next_tile, const RunLevels& own,
                                  Stretch& stretch) const {
    using T = SampleOf<Samples>;
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, std::conditional_t<sizeof(T) == 8, i128, i64>>;
    const TypedLevel<T> open = own.open.as<T>();
    const TypedLevel<T> release = own.release.as<T>();
    T peak = release.least;
    Sum sum = 0;
    Sum sum_from_opening = 0;
    Sum earlier = 0;
    Sum earlier_from_opening = 0;
    u32 length = 0;
    u32 peak_offset = 0;
    u32 opened_for = 0;
    for (; length < limit; ++length, element += layout.inner()) {
      const T sample = samples[element];
      const T oriented = orient(sample, screen.polarity);
      if (!release.passes(oriented)) break;
      if (std::is_floating_point_v<T> && length == next_tile) {
        std::swap(sum, earlier);
        std::swap(sum_from_opening, earlier_from_opening);
      }
      peak_offset = oriented > peak ? length : peak_offset;
      peak = std::max(peak, oriented);
      sum += sample;
      if (opened_for == 0 && !open.passes(oriented)) continue;
      sum_from_opening += sample;
      ++opened_for;
    }
    stretch.length = length;
    stretch.peak_offset = peak_offset;
    stretch.opening_offset = static_cast<std::uint16_t>(length - opened_for);
    stretch.peak_key = to_key(peak);
    stretch.sum = number(earlier + sum);
    stretch.sum_from_opening = number(earlier_from_opening + sum_from_opening);
  }
};

struct PackedThresholdSearch : ThresholdSearch {
  using Piece = PackedStretch;
  template <class T>
  static constexpr bool kTakes = PackedStretch::holds(sizeof(T));

  template <class Samples>
  SLUICE_HOST_DEVICE bool examine(const Samples& samples, u64 element, Piece& piece) const {
    Stretch stretch{};
    if (!ThresholdSearch::examine(samples, element, stretch)) return false;
    piece = PackedStretch::of<SampleOf<Samples>>(stretch, layout.inner());
    return true;
  }
};

}  // namespace sluice
