#include "sluice/kernels/chirp/autocorrelations.hpp"

#include <complex>
#include <numbers>

#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

// Scaled down, since the square of a sum of powers could pass the range of a float.
std::vector<LagWeights> lag_weights(u32 length) {
  const double scale = 0.5 / (static_cast<double>(length) * length);
  std::vector<LagWeights> weights;
  for (u32 lag = 0; lag < length / 2; ++lag) {
    const double angle = -2 * std::numbers::pi * lag / length;
    const std::complex<double> turn = std::polar(scale, angle / 4);
    const std::complex<double> odd_part = std::polar(1.0, angle - (std::numbers::pi / 2));
    const auto own = static_cast<std::complex<float>>(turn * (1.0 + odd_part));
    const auto mirrored = static_cast<std::complex<float>>(turn * (1.0 - odd_part));
    weights.push_back({own.real(), -own.imag(), mirrored.real(), mirrored.imag()});
  }
  return weights;
}

}  // namespace

AutocorrelationSearch::AutocorrelationSearch(u32 length, const PeakTest& test, std::unique_ptr<Fft> fft,
                                             std::vector<std::byte>& constants)
    : length_(length), test_(test), fft_(std::move(fft)), weights_(lag_weights(length), constants) {}

u64 AutocorrelationSearch::scratch_bytes(u64 most_rows) const {
  Carver scratch;
  const FftRows<float> rows(*fft_, most_rows, scratch);
  const StrongestFinder finder(length_ / 2, most_rows, scratch);
  return scratch.used();
}

void AutocorrelationSearch::run(const PowerJob& job) const {
  Carver scratch(job.scratch);
  const FftRows<float> rows(*fft_, job.powers.rows, scratch);
  run_grid(job.queue, {job.powers.rows, length_ / 2 / kQuad, u64{2} * kQuad},
           UnzipBins{job.powers, reinterpret_cast<float*>(rows.input()), 2 * rows.input_pitch()});
  rows.transform(job.queue);
  StrongestFinder(length_ / 2, job.powers.rows, scratch)
      .run(job, LagPowers{rows.output(), rows.output_pitch(), length_ / 2, weights_.in(job.constants)}, test_);
}

}  // namespace sluice
