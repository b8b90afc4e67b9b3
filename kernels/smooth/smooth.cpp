#include "sluice/kernels/smooth/smooth.hpp"

#include <bit>

#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/smooth/smooth_steps.hpp"
#include "sluice/kernels/spectrum/fft_rows.hpp"

namespace sluice {
namespace {

PowerPrefixes take_prefixes(u64 chunk, u64 rows, Carver& scratch) {
  const u32 group_bits = static_cast<u32>(std::bit_width(chunk)) / 2;
  const u64 groups = (chunk >> group_bits) + 1;
  return {scratch.take<double>((rows * groups) << group_bits), scratch.take<double>(rows * groups), groups, group_bits};
}

template <class Real>
void sum_powers(const Queue& queue, const SumPowers<Real>& job) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return sum_powers_on_gpu(queue, job);
  }
  const PowerPrefixes& prefixes = job.prefixes;
  double* fine = prefixes.in_group;
  for (u64 row = 0; row < job.rows; ++row) {
    double total = 0;
    for (u64 group = 0; group < prefixes.groups; ++group) {
      double sum = 0;
      for (u64 bin = group << prefixes.group_bits; bin < (group + 1) << prefixes.group_bits; ++bin) {
        *fine++ = sum;
        sum += job.power(row, bin);
      }
      prefixes.before_group[(row * prefixes.groups) + group] = total;
      total += sum;
    }
  }
}

// The scratch memory for one batch of chunks.
template <class Real>
struct SmoothScratch {
  SmoothScratch(const Fft& plan, u64 chunk, u64 rows, Carver memory)
      : fft(plan, rows, memory), prefixes(take_prefixes(chunk, rows, memory)), bytes(memory.used()) {}

  FftRows<Real> fft;
  PowerPrefixes prefixes;
  u64 bytes;
};

}  // namespace

BaselineSmoother::BaselineSmoother(const SmoothShape& shape, bool on_gpu)
    : shape_(shape),
      fft_(plan_fft({real_type_for(shape.type), /*complex=*/true, shape.chunk, u64{1} << 20U}, on_gpu)) {}

u64 BaselineSmoother::scratch_bytes() const {
  const u64 rows = fft_->batch().rows;
  return real_type_for(shape_.type) == SampleType::float32
             ? SmoothScratch<float>(*fft_, shape_.chunk, rows, Carver()).bytes
             : SmoothScratch<double>(*fft_, shape_.chunk, rows, Carver()).bytes;
}

template <class Real>
void BaselineSmoother::run_batch(const Queue& queue, const SmoothJob& job, u64 first_row, u64 rows,
                                 std::byte* scratch) const {
  const u64 chunk = shape_.chunk;
  const ChunkRows layout{chunk, shape_.series, job.lead, job.frames, first_row};
  const auto [fft, prefixes, bytes] = SmoothScratch<Real>(*fft_, chunk, rows, Carver(scratch));

  run_grid(queue, {rows, chunk},
           GatherChunks<Real>{{shape_.type, job.samples}, layout, fft.input(), fft.input_pitch()});
  fft.transform(queue);
  sum_powers(queue, SumPowers<Real>{fft.output(), fft.output_pitch(), rows, chunk, prefixes});
  run_grid(queue, {rows, chunk},
           DivideByBaseline<Real>{fft.output(), fft.output_pitch(), fft.input(), fft.input_pitch(), chunk,
                                  shape_.boxcar, prefixes});
  fft.transform(queue);
  run_grid(queue, {rows, chunk},
           ScatterChunks<Real>{fft.output(), fft.output_pitch(), layout, reinterpret_cast<Pair<float>*>(job.output)});
}

void BaselineSmoother::run(const Queue& queue, const SmoothJob& job) const {
  if (job.frames == 0) return;
  const u64 all_rows = ceil_div(job.lead + job.frames, shape_.chunk) * shape_.series;
  const u64 batch_rows = fft_->batch().rows;
  queue.crew().share_out(ceil_div(all_rows, batch_rows), [&](u64 batch, u64 worker) {
    const u64 first_row = batch * batch_rows;
    const u64 rows = std::min(batch_rows, all_rows - first_row);
    std::byte* scratch = job.scratch + (worker * scratch_bytes());
    if (real_type_for(shape_.type) == SampleType::float32)
      return run_batch<float>(queue, job, first_row, rows, scratch);
    run_batch<double>(queue, job, first_row, rows, scratch);
  });
}

}  // namespace sluice
