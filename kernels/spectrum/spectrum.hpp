// Turns series into spectra: a taper or a polyphase filter, an FFT, and the bins as powers or as complex values.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/lane_reader.hpp"
#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {

// Periodic, as scipy.signal.get_window gives them.
enum class Taper : std::uint8_t { rectangular, hann, hamming, blackman, blackman_harris };

// From [time][series] to [spectrum][series][bin].
struct SpectrumShape {
  SampleType type{};
  bool complex = false;
  u64 series = 1;
  u64 length = 0;  // even
  u64 taps = 1;
  u64 stride = 0;
  Taper taper{};
  bool as_power = true;
  u64 rotation = 0;  // so many of the last bins come first, for a band that is not centred on frequency 0

  // Real samples give the frequencies from 0 up to half the sample rate, and complex ones from minus that half.
  [[nodiscard]] u64 bins() const { return complex ? length : length / 2; }
  [[nodiscard]] u64 frames_read() const { return length * taps; }
};

// The weight of a frame that lies this share of the way through those that a spectrum reads.
double taper_at(const SpectrumShape& shape, double turn);

struct SpectrumJob {
  LaneReader samples;
  const std::byte* weights;
  std::byte* scratch;
  std::byte* output;
  u64 spectra;
};

class Spectrometer {
 public:
  // Throws as plan_fft_on_cpu() and plan_fft_on_gpu() do.
  Spectrometer(const SpectrumShape& shape, bool on_gpu);

  // A job has a copy of these on its device.
  [[nodiscard]] std::span<const std::byte> weights() const { return weights_; }
  // On the CPU, for each thread of the crew.
  [[nodiscard]] u64 scratch_bytes() const;
  void run(const Queue& queue, const SpectrumJob& job) const;

 private:
  template <class T>
  void run_batch(const Queue& queue, const SpectrumJob& job, u64 first_row, Carver scratch) const;

  SpectrumShape shape_;
  std::unique_ptr<Fft> fft_;
  std::vector<std::byte> weights_;
};

}  // namespace sluice
