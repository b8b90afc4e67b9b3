#include "sluice/kernels/chirp/autocorrelations.hpp"

#include <cmath>
#include <numbers>

#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

// Scaled down, since the square of a sum of powers could pass the range of a float.
std::vector<Pair<float>> quarter_sample_turns(u32 length) {
  const double scale = 1 / (static_cast<double>(length) * length);
  std::vector<Pair<float>> turns;
  for (u32 lag = 0; lag < length / 2; ++lag) {
    const double angle = std::numbers::pi * lag / (2.0 * length);
    turns.push_back({static_cast<float>(scale * std::cos(angle)), static_cast<float>(scale * std::sin(angle))});
  }
  return turns;
}

}  // namespace

AutocorrelationSearch::AutocorrelationSearch(u32 length, const PeakTest& test, std::unique_ptr<Fft> fft,
                                             std::vector<std::byte>& constants)
    : length_(length), test_(test), fft_(std::move(fft)), turns_(quarter_sample_turns(length), constants) {}

u64 AutocorrelationSearch::scratch_bytes(u64 most_rows) const {
  Carver scratch;
  const FftRows rows(*fft_, most_rows, scratch);
  const StrongestFinder finder(length_ / 2, most_rows, scratch);
  return scratch.used();
}

void AutocorrelationSearch::run(const PowerJob& job) const {
  Carver scratch(job.scratch);
  const FftRows rows(*fft_, job.powers.rows, scratch);
  const Fft::Batch batch = fft_->batch();
  run_grid(job.queue, {job.powers.rows, length_ / 2},
           UnzipBins{job.powers, reinterpret_cast<float*>(rows.input()), 2 * batch.input_pitch});
  rows.transform(job.queue);
  StrongestFinder(length_ / 2, job.powers.rows, scratch)
      .run(job, LagPowers{rows.output(), batch.output_pitch, turns_.in(job.constants)}, test_);
}

}  // namespace sluice
