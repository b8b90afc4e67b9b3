// Run-finding. Each series is cut into tiles at fixed positions, and the element that starts a stretch of
// samples over the release level measures it up to the tile's end. The stage joins stretches into runs.
#pragma once

#include <algorithm>

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

inline constexpr u64 kRunTile = 64;

struct RunLevels {
  Level open;
  Level release;
};

// Offsets count samples from the stretch's start. Sums keep the data's sign.
struct Stretch {
  Number sum;
  Number sum_from_opening;
  u64 element;
  u64 peak_key;
  u32 length;
  u32 peak_offset;
  u32 opening_offset;  // of the first sample that would open a run; `length` if there is none

  [[nodiscard]] SLUICE_HOST_DEVICE bool opens() const { return opening_offset < length; }
};

struct ThresholdSearch {
  using Piece = Stretch;

  Screen screen;
  SeriesLayout layout;
  const RunLevels* levels = nullptr;  // on the device that searches
  bool per_channel = false;

  template <class T>
  SLUICE_HOST_DEVICE bool examine(const T* samples, u64 element, Piece& piece) const {
    const RunLevels own = levels[per_channel ? layout.channel_of(element) : 0];
    const TypedLevel<T> release = own.release.as<T>();
    if (!release.passes(orient(samples[element], screen.polarity))) return false;

    const u64 step = layout.step_of(element);
    const u64 into_tile = (layout.first_position + step) % kRunTile;
    const bool continues = step > 0 && release.passes(orient(samples[element - layout.inner], screen.polarity));
    // The float sum of a tile that began in the previous block can only be carried on sample by sample.
    const bool singly = std::is_floating_point_v<T> && into_tile > step;
    if (continues && into_tile != 0 && !singly) return false;

    measure(samples + element, singly ? 1 : std::min(kRunTile - into_tile, layout.length - step), own, piece);
    piece.element = element;
    return piece.opens() || continues || step == 0;
  }

  template <class T>
  SLUICE_HOST_DEVICE void measure(const T* start, u64 limit, const RunLevels& own, Stretch& stretch) const {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, std::conditional_t<sizeof(T) == 8, i128, i64>>;
    const TypedLevel<T> open = own.open.as<T>();
    const TypedLevel<T> release = own.release.as<T>();
    T peak = orient(*start, screen.polarity);
    Sum sum = 0;
    Sum sum_from_opening = 0;
    bool opened = false;
    for (; stretch.length < limit; ++stretch.length) {
      const T sample = start[stretch.length * layout.inner];
      const T oriented = orient(sample, screen.polarity);
      if (!release.passes(oriented)) break;
      if (oriented > peak) {
        peak = oriented;
        stretch.peak_offset = stretch.length;
      }
      sum += sample;
      opened = opened || open.passes(oriented);
      if (opened) {
        sum_from_opening += sample;
      } else {
        ++stretch.opening_offset;
      }
    }
    stretch.peak_key = to_key(peak);
    stretch.sum = number(sum);
    stretch.sum_from_opening = number(sum_from_opening);
  }
};

}  // namespace sluice
