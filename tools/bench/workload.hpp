// The benchmark's inputs, with the candidates that plain loops find in them.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice::bench {

// Random frames that a run goes round and round: more than any cache holds.
struct Samples {
  StreamInfo stream;
  Memory memory;  // shared with the GPU, if there is one

  [[nodiscard]] u64 frames() const { return stream.frames(); }
  [[nodiscard]] u64 bytes() const { return frames() * stream.frame_bytes(); }
};

struct Expected {
  u64 frame;
  u64 cell;
  i64 value;
};

// Stages to run on the samples, and what plain loops say that one lap gives, in output order.
struct Workload {
  std::shared_ptr<const Samples> samples;
  std::string stages;
  std::vector<Expected> expected;
};

// uint16 towers from 0 to 1023, with wrapping columns.
std::shared_ptr<const Samples> make_events(Device& device, u64 rows, u64 columns, u64 bytes);

// Draws Gaussian noise into about `drawn_bytes` of the samples, and repeats it up to `bytes`. Returns the frames drawn.
// Its deviation is 16 in 8 bits and otherwise 100, and its mean is 0, or 128 and 500 if there is no sign.
u64 fill_with_noise(Samples& samples, const StreamInfo& stream, u64 drawn_bytes, u64 bytes, u64 seed);

// A window sum and max_find for each size. Each one's level lets `firing` of the events pass, and at least one.
// With a pedestal, a stage first subtracts that.
Workload jet_workload(const std::shared_ptr<const Samples>& events, const std::vector<u64>& sizes, double firing = 0.01,
                      u64 pedestal = 0, const std::string& more_keys = "");

}  // namespace sluice::bench
