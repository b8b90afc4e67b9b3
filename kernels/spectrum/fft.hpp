// The FFTs of both devices behind one interface.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/device.hpp"

namespace sluice {

struct FftKind {
  SampleType type{};  // float32 or float64
  bool complex = false;
  u64 length = 0;  // even
  // cuFFT picks its algorithm by the batch size too, so that must not follow the block. This one fills a GPU.
  u64 gpu_batch_pairs = u64{1} << 21U;

  [[nodiscard]] u64 input_pairs() const { return complex ? length : length / 2; }
  [[nodiscard]] u64 output_pairs() const { return complex ? length : (length / 2) + 1; }
};

// Forward, unscaled FFTs of a batch of rows. A row's result depends on neither its place nor the other rows.
class Fft : Immovable {
 public:
  struct Batch {
    u64 rows = 0;
    u64 input_pitch = 0;  // in pairs of values
    u64 output_pitch = 0;
    u64 work_bytes = 0;
  };

  virtual ~Fft() = default;
  [[nodiscard]] virtual Batch batch() const = 0;
  // Does at least the first `rows` of the batch. It may overwrite its input.
  virtual void run(const Queue& queue, u64 rows, std::byte* input, std::byte* output, std::byte* work) const = 0;
};

// For complex floats, and a power of two of at least 1024.
std::unique_ptr<Fft> plan_lane_fft(u64 length);

// These throw a std::runtime_error if the library is missing or has no plan.
std::unique_ptr<Fft> plan_fft_on_cpu(const FftKind& kind);
std::unique_ptr<Fft> plan_fft_on_gpu(const FftKind& kind);

inline std::unique_ptr<Fft> plan_fft(const FftKind& kind, [[maybe_unused]] bool on_gpu) {
  if constexpr (kWithCuda) {
    if (on_gpu) return plan_fft_on_gpu(kind);
  }
  return plan_fft_on_cpu(kind);
}

}  // namespace sluice
