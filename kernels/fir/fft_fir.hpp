// A long filter by FFT (overlap and save), at a cost that grows only with the logarithm of its length.
#pragma once

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/fir/fir.hpp"
#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {

// One complex FFT filters two stretches of a series, as its real and its imaginary part. They make a *batch*.
struct FftFirSize {
  static constexpr u64 kTileLength = 4096;  // which a GPU does several times as fast as any other

  u64 length = 0;   // of the FFT
  u64 stretch = 0;  // the outputs of each part

  // The cheapest for series that have so many outputs.
  static FftFirSize of(u64 taps, u64 outputs);
  [[nodiscard]] SLUICE_HOST_DEVICE u64 batch() const { return 2 * stretch; }
};

struct FftFirJob {
  AnySamples from;
  FirShape shape;
  u64 skipped = 0;  // the outputs that the first batch of each series lacks at its start
  std::byte* output = nullptr;
  const std::byte* constants = nullptr;
  std::byte* scratch = nullptr;
};

struct FftFirRows;

class FftFir {
 public:
  // The results are of `type`, a float. It throws a std::runtime_error if it cannot plan its FFTs.
  FftFir(const std::vector<double>& taps, const FftFirSize& size, SampleType input_type, SampleType type, bool on_gpu);

  [[nodiscard]] std::span<const std::byte> constants() const { return constants_; }
  // For each thread of the queue's crew.
  [[nodiscard]] u64 scratch_bytes() const;
  void run(const Queue& queue, const FftFirJob& job) const;

 private:
  [[nodiscard]] FftFirRows rows_from(const FftFirJob& job, u64 first_row) const;
  template <class Real>
  void run_rows(const Queue& queue, const FftFirJob& job, u64 first_row, Carver scratch) const;

  FftFirSize size_;
  SampleType type_;
  std::unique_ptr<Fft> fft_;          // none where a TileFft does all
  std::vector<std::byte> constants_;  // the filter's spectrum, and then these tables
  ConstantTable<double> taps_;
  ConstantTable<float> twiddles_;
};

}  // namespace sluice
