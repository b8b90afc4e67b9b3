#include "sluice/kernels/window_sum/trapezoid.hpp"

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

// Floats would lose too much in float32, and the sums of the largest integers could pass 64 bits. A GPU adds doubles
// faster than int64, and they are as exact up to 53 bits.
SampleType trapezoid_sum_type(const TrapezoidShape& shape, bool on_gpu) {
  const u64 terms = shape.rise * (shape.loss != 0 ? std::max<u64>(shape.lag, 2) : 2);
  const u64 bits = shape.bits + static_cast<u64>(std::bit_width(terms));
  if (is_float(shape.type) || bits >= 64) return SampleType::float64;
  if (bits < 32) return SampleType::int32;
  return on_gpu && bits <= std::numeric_limits<double>::digits ? SampleType::float64 : SampleType::int64;
}

}  // namespace

TrapezoidFilter::TrapezoidFilter(const TrapezoidShape& shape, u64 most_outers, u64 most_length, bool on_gpu)
    : shape_(shape), sum_type_(trapezoid_sum_type(shape, on_gpu)) {
  most_length = std::max(most_length, shape.rise + shape.lag);
  if (can_sum_in_tile(shape.loss != 0 ? shape.lag : shape.rise, sum_type_, on_gpu) &&
      SumTiling::within(kMostTrapezoidOverhead, plane_of(most_outers, most_length, kSumChunk - 1, on_gpu), sum_type_,
                        sum_tuning(on_gpu))) {
    return;
  }
  const auto [first, second] = sums_of(most_outers, most_length, 0);
  array_bytes_ =
      padded(saturating_mul(saturating_mul(most_outers, most_length), saturating_mul(shape.inner, size_of(sum_type_))));
  scratch_bytes_ = saturating_add(saturating_mul(shape.loss != 0 ? 2 : 1, array_bytes_),
                                  std::max(first.scratch_bytes(), second.scratch_bytes()));
}

u64 TrapezoidFilter::granule() const {
  return (shape_.loss != 0 ? shape_.lag : shape_.rise) > kShortWindow ? kSumChunk : 1;
}

SumPlane TrapezoidFilter::plane_of(u64 outers, u64 length, u64 first, bool on_gpu) const {
  const u64 reach = shape_.rise + shape_.lag - 1;
  return SumPlane::along(outers,
                         {.length = length,
                          .sums = length - reach,
                          .reach = reach,
                          .halo = ceil_to(shape_.rise - 1, granule()) + ceil_to(shape_.lag, granule()),
                          .granule = granule(),
                          .skip = first % granule()},
                         shape_.inner, sum_tuning(on_gpu));
}

std::array<AxisSum, 2> TrapezoidFilter::sums_of(u64 outers, u64 length, u64 first) const {
  return {AxisSum{sum_type_, outers, {length, shape_.rise}, shape_.inner, first},
          AxisSum{sum_type_, outers, {length - shape_.rise + 1, shape_.lag}, shape_.inner, first}};
}

TrapezoidHeight TrapezoidFilter::height(u64 step) const {
  const auto rise = static_cast<double>(shape_.rise);
  return {shape_.lag * step, rise, 1 / rise, shape_.loss};
}

void TrapezoidFilter::run(const Queue& queue, const TrapezoidWork& work) const {
  if (array_bytes_ != 0) return run_in_passes(queue, work);
  const SumTiling tiling = *SumTiling::of(plane_of(work.outers, work.length, work.first, queue.on_gpu()), sum_type_,
                                          sum_tuning(queue.on_gpu()));
  SumJob job = tiling.job(work.input, real_type_for(shape_.type), work.output);
  job.kind = SumJob::Kind::trapezoid;
  job.sweeps = {tiling.sweep(shape_.rise, ceil_to(shape_.rise - 1, granule())),
                tiling.sweep(shape_.loss != 0 ? shape_.lag : 1, ceil_to(shape_.lag, granule()))};
  job.height = height(job.sweeps[0].step.value());
  run_sum_job(queue, job);
}

void TrapezoidFilter::run_in_passes(const Queue& queue, const TrapezoidWork& work) const {
  const auto [first, second] = sums_of(work.outers, work.length, work.first);
  const bool decays = shape_.loss != 0;
  std::byte* sums = work.scratch;
  std::byte* areas = decays ? sums + array_bytes_ : sums;
  first.run(queue, work.input, sum_type_, sums, areas + array_bytes_);
  if (decays) second.run(queue, {sum_type_, sums}, sum_type_, areas, areas + array_bytes_);
  const u64 columns = (second.axis.length - shape_.lag) * shape_.inner;
  const u64 area_pitch = (decays ? second : first).axis.summed_length() * shape_.inner;
  visit_sum_type(sum_type_, [&, shaped = height(shape_.inner)]<class Sum>(Sum) {
    if constexpr (!std::is_same_v<Sum, float>) {
      run_grid(queue, {work.outers, columns},
               ShapeTrapezoid<Sum>{reinterpret_cast<const Sum*>(sums), reinterpret_cast<const Sum*>(areas), area_pitch,
                                   columns, shaped, work.output, real_type_for(shape_.type) == SampleType::float64});
    }
  });
}

}  // namespace sluice
