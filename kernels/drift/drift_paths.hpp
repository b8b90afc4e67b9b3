// The steps of a drift search on either side of the tree's sums.
#pragma once

#include "sluice/kernels/select/page.hpp"
#include "sluice/kernels/shift_sum/track_sums.hpp"

namespace sluice {

// A row is a frame of the span; a column a channel, or one of the `margin` zeros on either side.
// Frames that the input lacks are holes.
struct SpanToRows {
  AnySamples spectra;
  i64 first_frame;  // of the span, among the input's
  u64 frames;
  u64 channels;
  u64 margin;
  TrackInput to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const auto frame = static_cast<u64>(first_frame + static_cast<i64>(row));
    for (u64 column = first; column < first + Lanes; ++column) {
      const bool in_band = column >= margin && column - margin < channels;
      const float value = in_band && frame < frames ? spectra.at<float>((frame * channels) + column - margin) : 0;
      const bool hole = frame >= frames || std::isnan(value);
      if (hole) note_hole(to.holes);
      to.values[(row * to.pitch) + column] = hole ? 0 : value;
      to.weights[(row * to.pitch) + column] = hole ? 0 : 1;
    }
  }
};

// The best path from each channel that ends inside the band; of equals, the one that drifts least.
// There is one row; a column is a channel from `first_channel` on.
struct PickBestDrift {
  TrackResults results;
  u64 first_channel;
  u64 channels;
  i64 least;  // the paths' drifts, in channels and of either sign
  i64 most;
  float* values;
  std::int32_t* drifts;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    constexpr float kLowest = -std::numeric_limits<float>::infinity();
    const bool has_holes = *results.holes != 0;
    PerLane<float, Lanes> best;
    PerLane<std::int32_t, Lanes> winner{};
    for (u32 lane = 0; lane < Lanes; ++lane) best[lane] = kLowest;
    for (i64 turn = 2 * least; turn < 2 * (most + 1); ++turn) {
      const i64 drift = turn % 2 == 0 ? -turn / 2 : turn / 2;
      const u64 element = (static_cast<u64>(most + drift) * results.pitch) + first;
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float sum = results.at(element + lane, has_holes);
        const float value = first_channel + first + lane + drift < channels ? sum : kLowest;
        const bool wins = value > best[lane];
        winner[lane] = wins ? static_cast<std::int32_t>(drift) : winner[lane];
        best[lane] = wins ? value : best[lane];
      }
    }
    for (u32 lane = 0; lane < Lanes; ++lane) best[lane] /= std::sqrt(results.whole);
    store(best, values + first_channel + first);
    store(winner, drifts + first_channel + first);
  }
};

// Selects from arrays [span][channel] of PickBestDrift's.
struct DriftHits {
  struct Piece {
    u64 element;
    float value;
    std::int32_t drift;
  };

  template <class T>
  static constexpr bool kTakes = std::is_same_v<T, float>;

  Screen screen;
  const std::int32_t* drifts;

  template <class T>
  SLUICE_HOST_DEVICE bool examine(const T* values, u64 element, Piece& piece) const {
    piece = {element, static_cast<float>(values[element]), drifts[element]};
    return true;
  }
};

}  // namespace sluice
