// Counts the NaNs among a source's samples, for the report.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/device.hpp"

namespace sluice {

// Each adds the number of NaNs among float samples to `*total`, which is on the same device as they are.
void count_nans_on_cpu(SampleType type, const std::byte* samples, u64 count, u64* total);
void count_nans_on_gpu(const Queue& queue, SampleType type, const std::byte* samples, u64 count, u64* total);

inline void count_nans(const Queue& queue, SampleType type, const std::byte* samples, u64 count, u64* total) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return count_nans_on_gpu(queue, type, samples, count, total);
  }
  count_nans_on_cpu(type, samples, count, total);
}

}  // namespace sluice
