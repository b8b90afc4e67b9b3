// The general window sum, for any axes and sample types.
#pragma once

#include <array>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/sample_reader.hpp"

namespace sluice {

struct SumAxis {
  u64 length = 1;
  u64 window = 1;
  bool wraps = false;

  [[nodiscard]] constexpr u64 summed_length() const { return wraps ? length : length - window + 1; }
};

// A separable window sum over an array whose first axis is time.
struct WindowSum {
  static constexpr u64 kMostTerms = u64{1} << 31U;  // in a window of integers

  SampleType type{};
  std::array<SumAxis, kMaxFrameAxes + 1> axes{};
  u32 rank = 0;
  u64 first_frame = 0;

  [[nodiscard]] WindowSum over(u64 frames, u64 first = 0) const {
    WindowSum sum = *this;
    sum.axes[0].length = frames;
    sum.first_frame = first;
    return sum;
  }

  [[nodiscard]] u64 terms() const;
  // Floats keep their type. Integers get 32 bits if no window can exceed them, else 64.
  [[nodiscard]] SampleType sum_type() const;
  [[nodiscard]] bool may_overflow() const { return !is_float(type) && size_of(type) == sizeof(u64) && terms() > 1; }
  [[nodiscard]] u64 elements() const;
  [[nodiscard]] u64 scratch_bytes() const;
};

// The type that sums of so many samples are formed in: int32, int64 or their own float type.
// `stored` is the type that they had before any fused steps.
SampleType working_type_for(SampleType type, SampleType stored, u64 terms);

struct SumBuffers {
  SampleReader input;  // with no steps if the sum may overflow
  std::byte* output;
  std::byte* scratch;
  u32* overflow;  // set to 1 if a sum does not fit its type
};

void window_sum(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers);

}  // namespace sluice
