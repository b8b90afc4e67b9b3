// Turns a band of spectra into *cells*: each sample in sigmas above the bandpass, or NaN where there is no data.
//
// The frames are first brought to one gain. The bandpass is then measured from all of them together, so that it can
// follow narrow features and steps without following a carrier that drifts. What is left of each frame's own level and
// noise is measured over wide blocks.
#pragma once

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// Cells depend only on the channels within kFlattenReach of them, if bands begin at multiples of kFlattenBlock.
inline constexpr u64 kFlattenBlock = 256;
inline constexpr u64 kFlattenReach = 8 * kFlattenBlock;

struct Spectra {
  AnySamples samples;  // at the band's first channel
  u64 pitch = 0;
  u64 frames = 0;
  u64 channels = 0;
  u64 first_channel = 0;   // in the whole spectrum
  u64 coarse_channel = 0;  // the middle of each so many channels is left out; 0 for none
};

// A row for each frame, and then one that counts the frames with data in each channel.
struct CarrierCells {
  // What a cell becomes once it belongs to a carrier.
  static constexpr float kTaken = std::numeric_limits<float>::infinity();

  float* values = nullptr;
  u64 pitch = 0;
  u64 frames = 0;
  u64 channels = 0;

  // Rows hold whole blocks, and do not all compete for the same sets of a cache.
  static u64 pitch_for(u64 channels) { return ceil_to(channels, kFlattenBlock) + 32; }
  [[nodiscard]] SLUICE_HOST_DEVICE float* row(u64 frame) const { return values + (frame * pitch); }
  [[nodiscard]] SLUICE_HOST_DEVICE float* live_frames() const { return row(frames); }
  [[nodiscard]] u64 size() const { return (frames + 1) * pitch; }
  // There is no data outside the band.
  [[nodiscard]] float at(u64 frame, i64 channel) const {
    return static_cast<u64>(channel) < channels ? row(frame)[channel] : std::numeric_limits<float>::quiet_NaN();
  }
};

u64 flatten_scratch_bytes(u64 frames, u64 most_channels);

// The frames that `spectra` lacks have no data.
void flatten(const Queue& queue, const Spectra& spectra, const CarrierCells& cells, std::byte* scratch);

}  // namespace sluice
