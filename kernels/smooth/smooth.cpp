#include "sluice/kernels/smooth/smooth.hpp"

#include <bit>

#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/smooth/smooth_steps.hpp"

namespace sluice {

BaselineSmoother::BaselineSmoother(const SmoothShape& shape, bool on_gpu)
    : shape_(shape),
      fft_(plan_fft({real_type_for(shape.type), /*complex=*/true, shape.chunk, u64{1} << 20U}, on_gpu)),
      group_bits_(static_cast<u32>(std::bit_width(shape.chunk)) / 2),
      groups_((shape.chunk >> group_bits_) + 1) {
  const Fft::Batch batch = fft_->batch();
  const u64 pair_bytes = 2 * size_of(real_type_for(shape.type));
  scratch_.transformed = padded(batch.rows * batch.input_pitch * pair_bytes);
  scratch_.work = scratch_.transformed + padded(batch.rows * batch.output_pitch * pair_bytes);
  scratch_.in_group = scratch_.work + padded(batch.work_bytes);
  scratch_.before_group = scratch_.in_group + padded(((batch.rows * groups_) << group_bits_) * sizeof(double));
  scratch_.end = scratch_.before_group + padded(batch.rows * groups_ * sizeof(double));
}

template <class Real>
void BaselineSmoother::run_batch(const Queue& queue, const SmoothJob& job, u64 first_row, u64 rows,
                                 std::byte* scratch) const {
  const Fft::Batch batch = fft_->batch();
  const u64 chunk = shape_.chunk;
  const ChunkRows layout{chunk, shape_.series, job.lead, job.frames, first_row};
  auto* input = reinterpret_cast<Pair<Real>*>(scratch);
  const auto* transformed = reinterpret_cast<const Pair<Real>*>(scratch + scratch_.transformed);
  const PowerPrefixes prefixes{reinterpret_cast<double*>(scratch + scratch_.in_group),
                               reinterpret_cast<double*>(scratch + scratch_.before_group), groups_, group_bits_};
  const auto run_fft = [&] {
    fft_->run(queue, rows, scratch, scratch + scratch_.transformed, scratch + scratch_.work);
  };

  run_grid(queue, {rows, chunk}, GatherChunks<Real>{{shape_.type, job.samples}, layout, input, batch.input_pitch});
  run_fft();
  run_grid(queue, {rows, groups_, u64{1} << group_bits_},
           SumPowersInGroups<Real>{transformed, batch.output_pitch, chunk, prefixes});
  run_grid(queue, {1, rows, groups_}, SumPowerGroups{prefixes});
  run_grid(queue, {rows, chunk},
           DivideByBaseline<Real>{transformed, batch.output_pitch, input, batch.input_pitch, chunk, shape_.boxcar,
                                  prefixes});
  run_fft();
  run_grid(queue, {rows, chunk},
           ScatterChunks<Real>{transformed, batch.output_pitch, layout, reinterpret_cast<Pair<float>*>(job.output)});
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
