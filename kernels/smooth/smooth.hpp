// Flattens the spectrum of each chunk of a complex series, by dividing every bin by the root of the power around it.
#pragma once

#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {

// From [time][series] of any complex type to the same of complex float32.
struct SmoothShape {
  SampleType type{};
  u64 series = 1;
  u64 chunk = 0;   // even
  u64 boxcar = 0;  // even, and no more than the chunk
};

struct SmoothJob {
  const std::byte* samples;
  std::byte* scratch;
  std::byte* output;
  u64 lead;  // the frames of the first chunk that come before the samples, and count as zeros
  u64 frames;
};

class BaselineSmoother {
 public:
  // Throws as plan_fft() does.
  BaselineSmoother(const SmoothShape& shape, bool on_gpu);

  // On the CPU, for each thread of the crew.
  [[nodiscard]] u64 scratch_bytes() const;
  void run(const Queue& queue, const SmoothJob& job) const;

 private:
  template <class Real>
  void run_batch(const Queue& queue, const SmoothJob& job, u64 first_row, u64 rows, std::byte* scratch) const;

  SmoothShape shape_;
  std::unique_ptr<Fft> fft_;
};

}  // namespace sluice
