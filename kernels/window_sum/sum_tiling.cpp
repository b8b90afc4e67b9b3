#include "sluice/kernels/window_sum/sum_tiling.hpp"

#include <numeric>

#include "sluice/kernels/device/tile_tuning.hpp"

namespace sluice {
namespace {

template <class Index>
UnrolledAxis<Index> unrolled(u64 length, u64 origin, u64 begin, u64 end, u64 stride, u64 extent) {
  return {static_cast<Index>(length), static_cast<Index>(origin), static_cast<Index>(begin),
          static_cast<Index>(end),    static_cast<u32>(stride),   static_cast<u32>(extent)};
}

template <class Index>
UnrolledAxis<Index> samples_along(const AxisLayout& axis, u64 inner, u64 stride, u64 extent) {
  const u64 origin = axis.skip == 0 ? 0 : axis.length - axis.skip;
  return unrolled<Index>(axis.length * inner, origin * inner, 0, (axis.skip + axis.sums + axis.reach) * inner, stride,
                         extent);
}

template <class Index>
UnrolledAxis<Index> sums_along(const AxisLayout& axis, u64 inner, u64 stride, u64 extent) {
  const u64 origin = axis.skip == 0 ? axis.turn : ceil_to(axis.skip, axis.sums) - axis.skip;
  return unrolled<Index>(axis.sums * inner, origin * inner, axis.skip * inner, (axis.skip + axis.sums) * inner, stride,
                         extent);
}

}  // namespace

AxisLayout AxisLayout::of(const SumAxis& axis, u64 first) {
  const u64 granule = axis.window > kShortWindow ? kSumChunk : 1;
  return {.length = axis.length,
          .sums = axis.summed_length(),
          .reach = axis.window - 1,
          .halo = ceil_to(axis.window - 1, granule),
          .granule = granule,
          .skip = first % granule,
          .turn = axis.wraps ? axis.window / 2 : 0};
}

SumPlane SumPlane::along(u64 outers, const AxisLayout& axis, u64 inner, const SumTuning& tuning) {
  return inner < tuning.wide_inner ? SumPlane{outers, {}, axis, inner}
                                   : SumPlane{outers, axis, AxisLayout::plain(inner)};
}

std::optional<SumTiling> SumTiling::of(const SumPlane& plane, SampleType sum_type, const SumTuning& tuning) {
  constexpr u64 kLeastPitch = 8;
  if (plane.down.period() > INT32_MAX / 4) throw std::runtime_error("a block is too long to sum; lower run.block");
  const u64 size = size_of(sum_type);
  const u64 roomy = (2048 * plane.down.halo) + (8 * plane.across.halo * plane.inner);
  const u64 capacity = std::clamp(roomy, tuning.least_bytes / size, tuning.most_bytes / size);
  SumTiling trial;
  trial.plane_ = plane;
  trial.sum_type_ = sum_type;
  if (tuning.has_vector_rows) trial.vector_ = size == 4 ? kVectorLanes<float> : kVectorLanes<double>;
  std::optional<SumTiling> best;
  for (u64 pitch = kLeastPitch; pitch < 2 * capacity; pitch *= 2) {
    if (!trial.fit(std::min(pitch, capacity - (tuning.row_bytes / size)), capacity, tuning)) continue;
    if (!best || trial.cost_ < best->cost_) best = trial;
    if (trial.tiles_across() == 1) break;
  }
  return best;
}

std::optional<SumTiling> SumTiling::within(double overhead, const SumPlane& plane, SampleType sum_type,
                                           const SumTuning& tuning) {
  const std::optional<SumTiling> tiling = of(plane, sum_type, tuning);
  if (!tiling || tiling->tiles_over(plane.outers) == 1) return tiling;
  const SumPlane copy{plane.outers, AxisLayout::plain(plane.down.length), AxisLayout::plain(plane.across.length),
                      plane.inner};
  return tiling->cost_ <= overhead * of(copy, sum_type, tuning)->cost_ ? tiling : std::nullopt;
}

bool SumTiling::fit(u64 most_pitch, u64 capacity, const SumTuning& tuning) {
  const auto& [outers, down, across, inner] = plane_;
  // Chunks run on from row to row, so a row must be whole chunks, and their totals whole vectors.
  const bool has_chunks = across.granule > 1;
  const u64 column_granule = has_chunks ? across.granule * inner : vector_;
  const u64 pitch_granule = has_chunks ? across.granule * std::lcm(inner, vector_) : vector_;
  const u64 halo = across.halo * inner;
  const u64 most_columns = saturating_sub(most_pitch - (most_pitch % pitch_granule), halo) / column_granule;
  if (most_columns == 0) return false;
  const u64 all_columns = ceil_div((across.period() * inner) - halo, column_granule);
  columns_ = ceil_div(all_columns, ceil_div(all_columns, most_columns)) * column_granule;
  pitch_ = ceil_to(columns_ + halo, pitch_granule);

  const u64 most_rows = saturating_sub(capacity / (pitch_ + (tuning.row_bytes / size_of(sum_type_))), down.halo) /
                        down.granule * down.granule;
  if (most_rows == 0) return false;
  rows_ = std::min(most_rows, (outers * down.period()) - down.halo);
  cost_ = static_cast<double>(tiles_over(outers)) *
          static_cast<double>(((pitch_ + tuning.row_cost) * (rows_ + down.halo)) + tuning.tile_cost);
  return true;
}

u64 SumTiling::tiles_over(u64 outers) const {
  return ceil_div((outers * plane_.down.period()) - plane_.down.halo, rows_) * tiles_across();
}

u64 SumTiling::tiles_across() const {
  return ceil_div((plane_.across.period() - plane_.across.halo) * plane_.inner, columns_);
}

TiledArray SumTiling::source() const {
  return {plane_.outers, samples_along<u32>(plane_.down, 1, rows_, rows_ + plane_.down.halo),
          samples_along<u64>(plane_.across, plane_.inner, columns_, pitch_), Divisor(plane_.down.period()),
          SmallDivisor(pitch_)};
}

TiledArray SumTiling::target() const {
  return {plane_.outers, sums_along<u32>(plane_.down, 1, rows_, rows_),
          sums_along<u64>(plane_.across, plane_.inner, columns_, pitch_), Divisor(plane_.down.period()),
          SmallDivisor(pitch_)};
}

SumJob SumTiling::job(const SampleReader& from, SampleType output_type, std::byte* output) const {
  SumJob job;
  job.sum_type = sum_type_;
  job.buffer_size = static_cast<u32>(ceil_to((rows_ + plane_.down.halo) * pitch_, SumJob::kSlack) + SumJob::kSlack);
  job.tiles = tiles_over(plane_.outers);
  job.tiles_across = WideDivisor(tiles_across());
  job.sources[0] = {from, source()};
  job.target = target();
  job.output = output;
  job.has_wide_output = size_of(output_type) == sizeof(u64);
  return job;
}

SumSweep SumTiling::sweep_down(u64 window, u64 halo) const {
  return {static_cast<u32>(window), SmallDivisor(pitch_), static_cast<u32>(halo * pitch_)};
}

SumSweep SumTiling::sweep_across(u64 window, u64 halo) const {
  return {static_cast<u32>(window), SmallDivisor(plane_.inner), static_cast<u32>(halo * plane_.inner)};
}

SumSweep SumTiling::sweep(u64 window, u64 halo) const {
  return goes_down() ? sweep_down(window, halo) : sweep_across(window, halo);
}

TiledArray SumTiling::source_from(u64 origin, u64 positions) const {
  TiledArray array = source();
  if (goes_down()) {
    array.down.origin = static_cast<u32>(origin);
    array.down.end = static_cast<u32>(positions);
  } else {
    array.across.origin = origin * plane_.inner;
    array.across.end = positions * plane_.inner;
  }
  return array;
}

SumTiling SumTiling::of_chunks() const {
  SumTiling chunks = *this;
  AxisLayout& axis = goes_down() ? chunks.plane_.down : chunks.plane_.across;
  const u64 count = (axis.period() - axis.halo) / kSumChunk;
  axis = {.length = count, .sums = count, .halo = axis.halo / kSumChunk};
  if (goes_down()) {
    chunks.rows_ /= kSumChunk;
  } else {
    chunks.columns_ /= kSumChunk;
    chunks.pitch_ /= kSumChunk;
  }
  return chunks;
}

}  // namespace sluice
