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
  constexpr u64 kWholeFor = 1024;  // shorter FFTs cost more for each sample; longer ones only delay a short filter
  const auto size_for = [&](u64 length) { return FftFirSize{length, (length + 1 - taps) / kAlignment * kAlignment}; };
  const auto cost = [&](const FftFirSize& size) { return u128{ceil_div(outputs, size.batch())} * size.length; };
  FftFirSize best = size_for(std::bit_ceil(taps + kAlignment));
  for (u64 length = 2 * best.length; length <= std::max(std::bit_ceil(6 * taps), kWholeFor); length *= 2) {
    if (cost(size_for(length)) < cost(best)) best = size_for(length);
  }
  return best;
}

FftFir::FftFir(const std::vector<double>& taps, const FftFirSize& size, SampleType type, bool on_gpu)
    : size_(size), type_(type), fft_(plan_fft({type, /*complex=*/true, size.length}, on_gpu)) {
  const std::vector<double> spectrum = spectrum_of_taps(taps, size.length);
  if (type == SampleType::float32) {
    std::ignore = ConstantTable(std::vector<float>(spectrum.begin(), spectrum.end()), constants_);
  } else {
    std::ignore = ConstantTable(spectrum, constants_);
  }
  taps_ = {taps, constants_};
}

u64 FftFir::scratch_bytes() const {
  Carver scratch;
  if (type_ == SampleType::float32) std::ignore = FftRows<float>(*fft_, fft_->batch().rows, scratch);
  if (type_ == SampleType::float64) std::ignore = FftRows<double>(*fft_, fft_->batch().rows, scratch);
  return scratch.used();
}

template <class Real>
void FftFir::run_rows(const Queue& queue, const FftFirJob& job, u64 first_row, Carver scratch) const {
  const FirShape& shape = job.shape;
  const u64 batches = batches_of(job, size_);
  const u64 count = std::min(fft_->batch().rows, (shape.outer * batches * shape.inner) - first_row);
  const FftFirRows rows{shape, size_, job.skipped, first_row, WideDivisor(batches), WideDivisor(shape.inner)};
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
  if (job.shape.length < job.shape.taps) return;
  const u64 at_once = fft_->batch().rows;
  const u64 rows = job.shape.outer * batches_of(job, size_) * job.shape.inner;
  if (rows == 0) return;
  queue.crew().share_out(ceil_div(rows, at_once), [&](u64 part, u64 worker) {
    const Carver scratch(job.scratch + (worker * scratch_bytes()));
    type_ == SampleType::float32 ? run_rows<float>(queue, job, part * at_once, scratch)
                                 : run_rows<double>(queue, job, part * at_once, scratch);
  });
}

}  // namespace sluice
