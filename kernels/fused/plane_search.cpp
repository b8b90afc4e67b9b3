#include "sluice/kernels/fused/plane_search.hpp"

namespace sluice {
namespace {

// A few events are read where they lie in the host's memory, and each round of a block's loads waits for the link.
// These tiles take one round, and lie side by side on the multiprocessors.
constexpr SumTuning kPromptSums{8192, 8192, 8, 2048, 8, 16, true};
constexpr u64 kMostPromptTiles = 64;

NeighbourAxis neighbours_on(const SumAxis& axis, bool wanted) {
  const bool has_some = wanted && axis.summed_length() > 1;
  return {has_some ? 1U : 0U, has_some && axis.wraps};
}

AxisLayout layout_with_neighbours(const SumAxis& axis, NeighbourAxis neighbours) {
  AxisLayout layout = AxisLayout::of(axis);
  layout.halo += 2 * neighbours.margin;
  if (neighbours.wraps) layout.reach = layout.halo;
  return layout;
}

// Round a circle the first sum has no neighbour before it, so it is searched when it comes again, after the last.
template <class Index>
void leave_margin(UnrolledAxis<Index>& axis, NeighbourAxis neighbours) {
  axis.begin += neighbours.wraps ? 1 : 0;
  axis.end += neighbours.wraps ? 1 : 0;
}

}  // namespace

std::optional<PlaneSearch> PlaneSearch::of(const WindowSum& sum, SampleType stored, Epilogue epilogue,
                                           u64 most_frames) {
  if (sum.rank < 2 || sum.rank > 3 || (!is_float(sum.type) && size_of(sum.type) == sizeof(u64))) return std::nullopt;
  const SumAxis down = sum.rank == 3 ? sum.axes[1] : SumAxis{};
  const SumAxis across = sum.axes[sum.rank - 1];
  if (std::max(down.window, across.window) > kShortWindow) return std::nullopt;

  PlaneSearch search;
  PlaneSearchJob& job = search.job_;
  job.finds_local_maxima = epilogue == Epilogue::local_maxima;
  job.down = neighbours_on(down, job.finds_local_maxima);
  job.across = neighbours_on(across, job.finds_local_maxima);
  job.has_sign = is_signed(sum.type);
  const SumPlane plane{most_frames, layout_with_neighbours(down, job.down), layout_with_neighbours(across, job.across)};
  const SampleType working_type = working_type_for(sum.type, stored, sum.terms());
  std::optional<SumTiling> tiling = SumTiling::of(plane, working_type, kPromptSums);
  if (!tiling || tiling->tiles_over(most_frames) > kMostPromptTiles)
    tiling = SumTiling::of(plane, working_type, kGpuSums);
  if (!tiling) return std::nullopt;
  search.tiling_ = *tiling;
  job.sums = tiling->job({}, sum.sum_type(), nullptr);
  job.sums.sweeps = {tiling->sweep_down(down.window, down.window - 1),
                     tiling->sweep_across(across.window, across.window - 1)};
  leave_margin(job.sums.target.down, job.down);
  leave_margin(job.sums.target.across, job.across);
  return search;
}

u64 PlaneSearch::most_maxima(u64 frames) const {
  return tiling_.tiles_over(frames) + (frames * job_.sums.tiles_across.value());
}

PlaneSearchJob PlaneSearch::job(const SampleReader& from, u64 frames, Level level, u64* nans) const {
  PlaneSearchJob job = job_;
  job.sums.tiles = tiling_.tiles_over(frames);
  job.sums.sources[0].reader = from;
  job.sums.sources[0].array.outers = frames;
  job.sums.target.outers = frames;
  job.level = level;
  job.nans = is_float(from.stored()) ? nans : nullptr;
  return job;
}

}  // namespace sluice
