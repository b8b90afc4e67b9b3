#include "sluice/kernels/window_sum/axis_sum.hpp"

namespace sluice {

// The CPU keeps a running sum of integers, and needs no cores.
bool can_sum_in_tile(u64 window, SampleType sum_type, bool on_gpu) {
  return window <= kShortWindow || core_chunks_of(window) <= kShortWindow || !(on_gpu || is_float(sum_type));
}

u64 AxisSum::bytes_of(u64 length) const {
  return padded(saturating_mul(saturating_mul(outers, length), saturating_mul(inner, size_of(sum_type))));
}

// The totals start at the chunk after the first window's, and give a core for each chunk that windows begin in.
AxisSum AxisSum::of_totals() const {
  const u64 cores = ceil_div(saturating_add(first % kSumChunk, axis.summed_length()), kSumChunk);
  const u64 window = core_chunks_of(axis.window);
  return {sum_type, outers, {cores + window - 1, window}, inner, (first / kSumChunk) + 1};
}

u64 AxisSum::scratch_bytes() const {
  if (axis.window <= kShortWindow) return 0;
  AxisSum longest = *this;
  longest.first = kSumChunk - 1;
  const AxisSum totals = longest.of_totals();
  return saturating_add(saturating_mul(2, bytes_of(totals.axis.length)), totals.scratch_bytes());
}

void AxisSum::run(const Queue& queue, const SampleReader& from, SampleType output_type, std::byte* output,
                  std::byte* scratch) const {
  const SumTuning& tuning = sum_tuning(queue.on_gpu());
  const AxisLayout layout = AxisLayout::of(axis, first);
  const SumPlane plane = SumPlane::along(outers, layout, inner, tuning);
  std::optional<SumTiling> tiling;
  if (axis.window <= kShortWindow) {
    tiling = SumTiling::of(plane, sum_type, tuning);
  } else if (can_sum_in_tile(axis.window, sum_type, queue.on_gpu())) {
    tiling = SumTiling::within(kMostSumOverhead, plane, sum_type, tuning);
  }
  if (!tiling) return run_from_cores(queue, from, output_type, output, scratch);
  SumJob job = tiling->job(from, output_type, output);
  job.sweeps[0] = tiling->sweep(axis.window, layout.halo);
  run_sum_job(queue, job);
}

void AxisSum::run_from_cores(const Queue& queue, const SampleReader& from, SampleType output_type, std::byte* output,
                             std::byte* scratch) const {
  const auto tiling_of = [&](const AxisLayout& layout) {
    const SumTuning& tuning = sum_tuning(queue.on_gpu());
    return *SumTiling::of(SumPlane::along(outers, layout, inner, tuning), sum_type, tuning);
  };
  const AxisSum sum_of_totals = of_totals();
  std::byte* totals = scratch;
  std::byte* cores = totals + bytes_of(sum_of_totals.axis.length);
  AxisLayout layout = AxisLayout::of(axis, first);

  const u64 totalled = sum_of_totals.axis.length * kSumChunk;
  const SumTiling whole_chunks = tiling_of({.length = axis.length, .sums = totalled, .granule = kSumChunk});
  SumJob job = whole_chunks.job(from, sum_type, totals);
  job.kind = SumJob::Kind::totals;
  job.sources[0].array = whole_chunks.source_from(kSumChunk - layout.skip, totalled);
  job.sweeps[0] = whole_chunks.sweep(kSumChunk, 0);
  job.target = whole_chunks.of_chunks().target();
  run_sum_job(queue, job);

  sum_of_totals.run(queue, {sum_type, totals}, sum_type, cores, cores + bytes_of(sum_of_totals.axis.length));

  const u64 rest = rest_of(axis.window);
  layout.reach = kSumChunk - 1;
  layout.halo = kSumChunk;
  const SumTiling ends = tiling_of(layout);
  job = ends.job(from, output_type, output);
  job.kind = SumJob::Kind::from_cores;
  job.sources[1] = {from, ends.source_from(axis.window - rest - layout.skip, layout.skip + layout.sums + rest)};
  job.sources[2] = {{sum_type, cores}, ends.of_chunks().source()};
  job.sweeps[0] = ends.sweep(axis.window, layout.halo);
  run_sum_job(queue, job);
}

}  // namespace sluice
