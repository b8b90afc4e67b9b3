#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/fir/fft_fir_steps.hpp"
#include "sluice/kernels/spectrum/fft_rows.hpp"

namespace sluice {
namespace {

// The taps are turned so that a stretch's first output comes first in its row, and scaled as the inverse FFT needs.
std::vector<double> spectrum_of_taps(const std::vector<double>& taps, u64 length) {
  const std::unique_ptr<Fft> fft = plan_fft_on_cpu({SampleType::float64, /*complex=*/true, length});
  const auto cpu = open_cpu();
  const Memory memory = cpu->allocate(4 * length * sizeof(double));
  auto* turned = reinterpret_cast<double*>(memory.get());
  double* spectrum = turned + (2 * length);
  for (u64 tap = 0; tap < taps.size(); ++tap)
    turned[2 * ((length + tap + 1 - taps.size()) % length)] = taps[tap] / static_cast<double>(length);
  fft->run(*cpu->make_queue(), 1, memory.get(), reinterpret_cast<std::byte*>(spectrum), nullptr);
  return {spectrum, spectrum + (2 * length)};
}

u64 batches_of(const FftFirJob& job, const FftFirSize& size) {
  return ceil_div(job.skipped + job.shape.outputs(), size.batch());
}

}  // namespace

FftFirSize FftFirSize::of(u64 taps, u64 outputs) {
  constexpr u64 kAlignment = 32;
  const u64 longest = 2 * taps <= kTileLength ? kTileLength : std::bit_ceil(6 * taps);
  const auto size_for = [&](u64 length) { return FftFirSize{length, (length + 1 - taps) / kAlignment * kAlignment}; };
  const auto cost = [&](const FftFirSize& size) { return u128{ceil_div(outputs, size.batch())} * size.length; };
  FftFirSize best = size_for(std::bit_ceil(taps + kAlignment));
  for (u64 length = 2 * best.length; length <= longest; length *= 2) {
    if (cost(size_for(length)) <= cost(best)) best = size_for(length);
  }
  return best;
}

FftFir::FftFir(const std::vector<double>& taps, const FftFirSize& size, [[maybe_unused]] SampleType input_type,
               SampleType type, bool on_gpu)
    : size_(size), type_(type) {
  const std::vector<double> spectrum = spectrum_of_taps(taps, size.length);
  if (type == SampleType::float32) {
    std::ignore = ConstantTable(std::vector<float>(spectrum.begin(), spectrum.end()), constants_);
  } else {
    std::ignore = ConstantTable(spectrum, constants_);
  }
  taps_ = {taps, constants_};
  if constexpr (kWithCuda) {
    const bool in_floats = type == SampleType::float32 && real_type_for(input_type) == type;
    if (on_gpu && in_floats && size.length == FftFirSize::kTileLength) {
      twiddles_ = {tile_fft_twiddles(), constants_};
      return;
    }
  }
  fft_ = plan_fft({type, /*complex=*/true, size.length}, on_gpu);
}

u64 FftFir::scratch_bytes() const {
  if (!fft_) return 0;
  Carver scratch;
  if (type_ == SampleType::float32) std::ignore = FftRows<float>(*fft_, fft_->batch().rows, scratch);
  if (type_ == SampleType::float64) std::ignore = FftRows<double>(*fft_, fft_->batch().rows, scratch);
  return scratch.used();
}

FftFirRows FftFir::rows_from(const FftFirJob& job, u64 first_row) const {
  return {job.shape, size_, job.skipped, first_row, WideDivisor(batches_of(job, size_)), WideDivisor(job.shape.inner)};
}

template <class Real>
void FftFir::run_rows(const Queue& queue, const FftFirJob& job, u64 first_row, Carver scratch) const {
  const FftFirRows rows = rows_from(job, first_row);
  const u64 count = std::min(fft_->batch().rows, rows.count() - first_row);
  const FftRows<Real> fft(*fft_, count, scratch);
  auto* input = reinterpret_cast<Real*>(fft.input());
  const auto* output = reinterpret_cast<const Real*>(fft.output());
  run_grid(queue, {count, size_.length}, GatherStretches<Real>{rows, job.from, input});
  fft.transform(queue);
  run_grid(queue, {count, size_.length},
           MultiplySpectra<Real>{output, reinterpret_cast<const Real*>(job.constants), input, size_.length});
  fft.transform(queue);
  run_grid(
      queue, {count, size_.stretch},
      ScatterStretches<Real>{rows, output, reinterpret_cast<Real*>(job.output), job.from, taps_.in(job.constants)});
}

void FftFir::run(const Queue& queue, const FftFirJob& job) const {
  if (job.shape.outer == 0 || job.shape.length < job.shape.taps) return;
  const FftFirRows all = rows_from(job, 0);
  if constexpr (kWithCuda) {
    if (!fft_) {
      return run_tile_fft(
          queue, all.count(),
          {all, job.from, reinterpret_cast<float*>(job.output), reinterpret_cast<const float*>(job.constants),
           twiddles_.in(job.constants), taps_.in(job.constants)});
    }
  }
  const u64 at_once = fft_->batch().rows;
  queue.crew().share_out(ceil_div(all.count(), at_once), [&](u64 part, u64 worker) {
    const Carver scratch(job.scratch + (worker * scratch_bytes()));
    type_ == SampleType::float32 ? run_rows<float>(queue, job, part * at_once, scratch)
                                 : run_rows<double>(queue, job, part * at_once, scratch);
  });
}

}  // namespace sluice
