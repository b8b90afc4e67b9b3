#include <limits>

#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/fused/piece_writer.cuh"
#include "sluice/kernels/fused/plane_search.hpp"
#include "sluice/kernels/window_sum/sum_job.cuh"

namespace sluice {
namespace {

static_assert(sizeof(GridTally) <= kPlaneSearchScratchBytes);

// No integer sum is as great as its working type allows, so a level beyond that type stays out of reach.
template <class Sum>
Sum least_passing_sum(const PlaneSearchJob& job) {
  using Limits = std::numeric_limits<Sum>;
  if constexpr (std::is_floating_point_v<Sum>) {
    return job.level.reachable ? from_key<Sum>(job.level.least_key) : Limits::infinity();
  } else {
    const i128 least = job.has_sign ? i128{from_key<i64>(job.level.least_key)} : i128{job.level.least_key};
    return job.level.reachable ? static_cast<Sum>(std::clamp<i128>(least, Limits::min(), Limits::max()))
                               : Limits::max();
  }
}

// The sums of a tile in which some may pass. Few tiles get this far.
template <class Sum>
struct SummedTile {
  const PlaneSearchJob& job;
  TileNumber number;
  const Sum* sums;
  u32 count;
  Sum least;

  [[nodiscard]] __device__ LocatedSample piece_at(TileRow row, u64 position, Sum sum) const {
    const TiledArray& array = job.sums.target;
    return {job.has_sign ? to_key(sum) : static_cast<u64>(sum), array.start_of(row) + array.across.index_of(position)};
  }

  // A warp takes the tile's part of a frame.
  __device__ void report_maxima(const PieceWriter& writer) const {
    const TiledArray& array = job.sums.target;
    const TileRegion region = array.region_of(number);
    const u32 period = array.period.value();
    const u32 columns = array.columns_of(region, array.across.stride).end;
    for (u32 plane = threadIdx.x / kWarpSize; u64{plane} * period < region.top + region.rows;
         plane += blockDim.x / kWarpSize) {
      const u32 top = max(plane * period, region.top) - region.top;
      const u32 bottom = min(max((plane * period) + array.down.end, region.top) - region.top, region.rows);
      LocatedSample best{0, kUnbounded};
      Sum to_beat = least;
      for (u32 at = (top * array.pitch()) + (threadIdx.x % kWarpSize); at < min(bottom * array.pitch(), count);
           at += kWarpSize) {
        if (!(sums[at] >= to_beat) || at % array.pitch() >= columns) continue;
        to_beat = sums[at];
        const LocatedSample found =
            piece_at(array.row_of(region, at / array.pitch()), region.left + (at % array.pitch()), to_beat);
        if (outranks(found, best)) best = found;
      }
      if (!__any_sync(kWholeWarp, best.element != kUnbounded)) continue;
      for (int partner = kWarpSize / 2; partner > 0; partner /= 2) {
        const LocatedSample other{__shfl_xor_sync(kWholeWarp, best.key, partner),
                                  __shfl_xor_sync(kWholeWarp, best.element, partner)};
        if (outranks(other, best)) best = other;
      }
      if (threadIdx.x % kWarpSize == 0) writer.append(best);
    }
  }

  // Whether this tile, and not the one beside it, searches that row or column of its sums.
  template <class Index>
  __device__ static bool searches(const UnrolledAxis<Index>& axis, NeighbourAxis neighbours, u64 tile, u32 place,
                                  Index position) {
    return (place >= neighbours.margin || tile == 0) && place < axis.stride + neighbours.margin && axis.has(position);
  }

  template <class Index>
  __device__ static bool has_neighbour(const UnrolledAxis<Index>& axis, NeighbourAxis neighbours, Index position,
                                       int offset) {
    return offset == 0 || neighbours.wraps || axis.has(position + offset);
  }

  __device__ void report_local_maxima(const PieceWriter& writer) const {
    const TiledArray& array = job.sums.target;
    const TileRegion region = array.region_of(number);
    for (u32 at = threadIdx.x; at < count; at += blockDim.x) {
      const Sum sum = sums[at];
      if (!(sum >= least)) continue;
      const TileRow row = array.row_of(region, at / array.pitch());
      const u64 position = region.left + (at % array.pitch());
      bool tops = searches(array.down, job.down, number.down, at / array.pitch(), row.position) &&
                  searches(array.across, job.across, number.across, at % array.pitch(), position);
#pragma unroll 1
      for (int offset = 0; offset < 9 && tops; ++offset) {
        const int down = (offset / 3) - 1;
        const int across = (offset % 3) - 1;
        if (offset == 4 || !has_neighbour(array.down, job.down, row.position, down) ||
            !has_neighbour(array.across, job.across, position, across))
          continue;
        const Sum neighbour = sums[static_cast<int>(at) + (down * static_cast<int>(array.pitch())) + across];
        tops = offset < 4 ? sum >= neighbour : sum > neighbour;
      }
      if (tops) writer.append(piece_at(row, position, sum));
    }
  }

  // The sums have overwritten the samples, so it reads again those that are in no later tile.
  __device__ void count_nans() const {
    const auto& [reader, array] = job.sums.sources[0];
    const TileRegion region = array.region_of(number);
    const u64 tiles_across = job.sums.tiles_across.value();
    const u32 rows = (number.down + 1) * tiles_across == job.sums.tiles ? region.rows : array.down.stride;
    const u32 columns = number.across + 1 == tiles_across ? array.pitch() : array.across.stride;
    u32 found = 0;
    for (u32 at = threadIdx.x; at < rows * columns; at += blockDim.x) {
      const TileRow row = array.row_of(region, at / columns);
      const u64 position = region.left + (at % columns);
      if (row.position >= array.down.length || position >= array.across.length) continue;
      const u64 element = array.start_of(row) + position;
      const bool is_nan = reader.stored() == SampleType::float32
                              ? isnan(reinterpret_cast<const float*>(reader.data)[element])
                              : isnan(reinterpret_cast<const double*>(reader.data)[element]);
      found += is_nan ? 1 : 0;
    }
    tally_warp(job.nans, found);
  }
};

template <class Sum>
__device__ void search_plane_tile(const PlaneSearchJob& job, const GpuTeam<Sum>& team, u64 number, Sum least,
                                  const PieceWriter& writer) {
  const auto& [down, across] = job.sums.sweeps;
  Sum* from = team.buffers();
  Sum* to = from + job.sums.buffer_size;
  team.stage(0, number, from);
  u32 count = (team.staged_rows(number) * job.sums.sources[0].array.pitch()) - down.halo;
  team.finish_staging(number, /*stores=*/false);
  if (down.window > 1) {
    sweep_down<SumVector<Sum>>(from, count, down, to);
    __syncthreads();
    to = from;
    from += job.sums.buffer_size;
  }
  count -= across.halo;
  bool may_pass = false;
  bool has_nan = false;
  sweep_across(from, count, across.window, to, [&](u32 first, const auto& sums) {
    bool any = false;
    for (const Sum sum : sums) any |= !(sum < least);
    if (!any) return;
#pragma unroll
    for (u32 lane = 0; lane < sums.size(); ++lane) {
      may_pass |= first + lane < count && !(sums[lane] < least);
      has_nan |= sums[lane] != sums[lane];  // NOLINT(misc-redundant-expression): NaN
    }
  });
  if (__syncthreads_or(may_pass) == 0) return;

  const SummedTile<Sum> tile{job, job.sums.number_of(number), to, count, least};
  if (job.level.reachable) job.finds_local_maxima ? tile.report_local_maxima(writer) : tile.report_maxima(writer);
  has_nan = __syncthreads_or(has_nan) != 0;
  if constexpr (std::is_floating_point_v<Sum>) {
    if (has_nan && job.nans != nullptr) tile.count_nans();
  }
}

template <class Sum>
__global__ __launch_bounds__(kSumThreads,
                             kSumBlocksEach) void plane_search_kernel(const __grid_constant__ PlaneSearchJob job,
                                                                      Sum least, const __grid_constant__ Page page,
                                                                      GridTally* tally) {
  extern __shared__ uint4 plane_buffers[];
  const PieceWriter writer{page, *tally};
  if (threadIdx.x == 0 && blockIdx.x == 0) writer.start_clock();
  const GpuTeam<Sum> team(job.sums, plane_buffers);
  for (u64 tile = blockIdx.x; tile < job.sums.tiles; tile += gridDim.x)
    search_plane_tile(job, team, tile, least, writer);
  __syncthreads();
  if (threadIdx.x == 0) writer.sign_if_last_block();
}

}  // namespace

void search_planes(const Queue& queue, const PlaneSearchJob& job, std::byte* scratch, const Page& page) {
  visit_sum_type(job.sums.sum_type, [&]<class Sum>(Sum) {
    launch_shaped(queue, GpuTeam<Sum>::shape_for(job.sums), plane_search_kernel<Sum>, job, least_passing_sum<Sum>(job),
                  page, reinterpret_cast<GridTally*>(scratch));
  });
}

}  // namespace sluice
