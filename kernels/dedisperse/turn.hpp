// Dedispersion sums rows that run along time. These turn spectra into such rows, and the sums back into frames.
// A lane carries one cache line across, so that both sides are read and written in whole lines.
#pragma once

#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/shift_sum/track_sums.hpp"

namespace sluice {

inline constexpr u32 kTurnedTogether = 16;

// A row is a group of channels; a column a frame. Frames past the last are zeros that count.
struct SpectraToRows {
  AnySamples spectra;  // from the first channel of the first
  u64 sample_bytes;
  u64 frames;
  u64 frame_pitch;
  u64 channels;
  TrackInput to;
  bool weights;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 group, u64 first) const {
    if (weights && *to.holes == 0) return;
    const u64 top = group * kTurnedTogether;
    const u64 count = std::min(u64{kTurnedTogether}, channels - top);
    std::array<PerLane<float, kTurnedTogether>, Lanes> lines{};
    for (u32 lane = 0; lane < Lanes && first + lane < frames; ++lane) {
      const u64 element = ((first + lane) * frame_pitch) + top;
      prefetch(spectra.data, (element + (Lanes * frame_pitch)) * sample_bytes, 1);
      lines[lane] = line_at(element, count);
    }
    u32 holes = 0;
    for (auto& line : lines) {
      for (float& value : line) {
        const bool hole = std::isnan(value);
        const float kept = weights ? 1 : value;
        value = hole ? 0 : kept;
        holes += hole ? 1 : 0;
      }
    }
    if (holes != 0 && !weights) note_hole(to.holes);
    float* rows = (weights ? to.weights : to.values) + (top * to.pitch) + first;
    for (u32 row = 0; row < kTurnedTogether; ++row) {
      if (row >= count) break;
      for (u32 lane = 0; lane < Lanes; ++lane) rows[(row * to.pitch) + lane] = lines[lane][row];
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<float, kTurnedTogether> line_at(u64 element, u64 count) const {
    if (count == kTurnedTogether) return spectra.load<float, kTurnedTogether>(element);
    PerLane<float, kTurnedTogether> line;
    for (u32 row = 0; row < kTurnedTogether; ++row) line[row] = row < count ? spectra.at<float>(element + row) : 0;
    return line;
  }
};

// A row is a group of frames; a column a trial. A track that runs past the input gives a NaN.
struct RowsToFrames {
  TrackResults results;
  const u64* sweeps;
  u64 frames;
  u64 input_frames;  // from the first of these on
  float* output;
  u64 frame_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 group, u64 first) const {
    const u64 top = group * kTurnedTogether;
    const bool has_holes = *results.holes != 0;
    std::array<PerLane<float, kTurnedTogether>, Lanes> lines;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const u64 element = ((first + lane) * results.pitch) + top;
      prefetch(results.sums + element, sizeof lines[0], sizeof lines[0]);
      const u64 whole_tracks = input_frames - std::min(input_frames, top + sweeps[first + lane]);
      for (u32 row = 0; row < kTurnedTogether; ++row) lines[lane][row] = results.at(element + row, has_holes);
      if (whole_tracks >= kTurnedTogether) continue;
      for (u32 row = 0; row < kTurnedTogether; ++row) {
        if (row >= whole_tracks) lines[lane][row] = std::numeric_limits<float>::quiet_NaN();
      }
    }
    for (u32 row = 0; row < kTurnedTogether; ++row) {
      if (top + row >= frames) break;
      for (u32 lane = 0; lane < Lanes; ++lane) output[((top + row) * frame_pitch) + first + lane] = lines[lane][row];
    }
  }
};

}  // namespace sluice
