// What several stages need to know of a stream, or to say of the one they make.
#pragma once

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/common/noise_model.hpp"

namespace sluice {

// The entry that says what stands for frames that were lost: "masked" for NaNs, or "filled" for estimates.
inline constexpr const char* kLostFrames = "lost_frames";

// Empty if there is no such entry.
inline std::string metadata_of(const StreamInfo& stream, const std::string& key) {
  return stream.metadata.contains(key) ? stream.metadata.at(key) : "";
}

inline bool holds_voltages(const StreamInfo& stream) {
  return stream.complex || metadata_of(stream, "samples") == "voltage";
}

// The samples have been squared. `powers` is as in Noise.
inline void become_power(StreamInfo& stream, double powers) {
  stream.metadata.erase("samples");
  stream.scale.reset();
  stream.noise.then([powers](NoiseModel& model) { model.square(powers); });
}

// The positions on the frame axes that come before this axis, and after it.
inline u64 cells_before(const StreamInfo& stream, size_t axis) {
  u64 cells = 1;
  for (size_t other = 1; other < axis; ++other) cells *= stream.axes[other].length;
  return cells;
}

inline u64 cells_after(const StreamInfo& stream, size_t axis) {
  u64 cells = 1;
  for (size_t other = axis + 1; other < stream.axes.size(); ++other) cells *= stream.axes[other].length;
  return cells;
}

// A frame as series along this axis. Along time, each cell is one.
inline SeriesLayout channel_layout(const StreamInfo& stream, size_t axis) {
  return SeriesLayout(axis == 0 ? 1 : stream.axes[axis].length, cells_after(stream, axis), cells_before(stream, axis));
}

// Frame f now starts where frame f * stride did. The caller sets the number of frames.
inline void stride_through_time(StreamInfo& stream, u64 stride) {
  if (auto& time = stream.axes[0].coordinate) time->step *= static_cast<double>(stride);
  for (Axis& axis : stream.axes) {
    for (u64& frames : axis.sweep) frames = ceil_div(frames, stride);
  }
}

}  // namespace sluice
