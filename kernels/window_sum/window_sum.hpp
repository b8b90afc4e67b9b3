// The general window sum, for any axes and sample types.
#pragma once

#include <array>

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/device.hpp"

namespace sluice {

struct SumAxis {
  u64 length = 1;
  u64 window = 1;
  bool wraps = false;

  [[nodiscard]] constexpr u64 summed_length() const { return wraps ? length : length - window + 1; }
};

// A separable window sum over an array whose first axis is time.
struct WindowSum {
  SampleType type{};
  std::array<SumAxis, kMaxFrameAxes + 1> axes{};
  u32 rank = 0;

  [[nodiscard]] WindowSum over(u64 frames) const {
    WindowSum sum = *this;
    sum.axes[0].length = frames;
    return sum;
  }

  // Floats keep their type. Integers get 32 bits if no window can exceed them, else 64.
  [[nodiscard]] SampleType sum_type() const;
  // The width that sums are formed in: 16 bytes where they might exceed sum_type().
  [[nodiscard]] u64 working_size() const;
  [[nodiscard]] u64 elements() const;
  [[nodiscard]] u64 scratch_bytes() const;
};

struct SumBuffers {
  const std::byte* input;
  std::byte* output;
  std::byte* scratch;
  u32* overflow;  // set to 1 if a sum does not fit its type
};

void window_sum_on_cpu(Crew& crew, const WindowSum& sum, const SumBuffers& buffers);
void window_sum_on_gpu(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers);

inline void window_sum(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return window_sum_on_gpu(queue, sum, buffers);
  }
  window_sum_on_cpu(queue.crew(), sum, buffers);
}

}  // namespace sluice
